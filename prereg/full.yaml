# The full study: twelve models, five benchmarks and the three kill criteria.
# Run the pilot first; `harness power full --from pilot` then replaces what is ASSUMED below with what it measured.
# Edit freely until `harness lock`. Comments are not locked; every value is, defaults included.
format: 1
title: "Guidance headroom: does a cheap V predict the gain of step guidance?"
seed: 20270201 # not the pilot's
dtype: bfloat16

# DeepSeek's settings for its distilled models. Each RL child gets the same, whatever its own config says.
sampling: {temperature: 0.6, top_p: 0.95, max_tokens: 32768}

# Each `cost` is ASSUMED, not measured: the mean chain on MATH-500, and tokens a second for each A100 of 80 GB.
# Four pairs of an SFT-distilled model and its RL child, on four bases. `<<` copies the parent's entry.
models:
  - source: Qwen/Qwen2.5-Math-1.5B
    regime: base
    billions: 1.5
    prompt: few_shot # its tokenizer has a chat template all the same
    sampling: {max_tokens: 3072} # Qwen2.5-Math has 4096 positions for prompt and chain together
    benchmarks: [math500, olympiadbench, gsm8k]
    cost: {chain_tokens: 400, tokens_per_second: 10000}
  - &distilled-1b
    source: deepseek-ai/DeepSeek-R1-Distill-Qwen-1.5B
    base: Qwen2.5-Math-1.5B
    regime: sft
    billions: 1.8
    prompt: thinking # the instruction goes in the user's turn; there is no system turn
    cost: {chain_tokens: 5000, tokens_per_second: 4400}
  - <<: *distilled-1b
    source: agentica-org/DeepScaleR-1.5B-Preview
    regime: rl
    cost: {chain_tokens: 3500, tokens_per_second: 4400}

  - source: Qwen/Qwen2.5-7B-Instruct
    base: Qwen2.5-7B # the only model of its family here
    regime: instruct
    billions: 7.6
    prompt: chat
    sampling: {temperature: 0.7, top_p: 0.8, top_k: 20, repetition_penalty: 1.05, max_tokens: 4096} # Qwen's own
    cost: {chain_tokens: 600, tokens_per_second: 5000}

  - source: Qwen/Qwen2.5-Math-7B # with the next three, the one family that has all four regimes
    regime: base
    billions: 7.6
    prompt: few_shot
    sampling: {max_tokens: 3072}
    benchmarks: [math500, olympiadbench, gsm8k]
    cost: {chain_tokens: 400, tokens_per_second: 5000}
  - source: Qwen/Qwen2.5-Math-7B-Instruct
    base: Qwen2.5-Math-7B
    regime: instruct
    billions: 7.6
    prompt: chat
    sampling: {temperature: 0.7, top_p: 0.8, max_tokens: 3072} # Qwen's own
    benchmarks: [math500, olympiadbench, aime, gsm8k]
    cost: {chain_tokens: 650, tokens_per_second: 5000}
  - &distilled-7b
    source: deepseek-ai/DeepSeek-R1-Distill-Qwen-7B
    base: Qwen2.5-Math-7B
    regime: sft
    billions: 7.6
    prompt: thinking
    benchmarks: [math500, olympiadbench, aime, gsm8k]
    cost: {chain_tokens: 4000, tokens_per_second: 1800}
  - <<: *distilled-7b
    source: Skywork/Skywork-OR1-Math-7B
    regime: rl
    cost: {chain_tokens: 4500, tokens_per_second: 1800}

  - &distilled-14b
    source: deepseek-ai/DeepSeek-R1-Distill-Qwen-14B
    base: Qwen2.5-14B
    regime: sft
    billions: 14.8
    prompt: thinking
    tensor_parallel: 2 # it must divide the 40 attention heads
    benchmarks: [olympiadbench] # one for the budget's sake, and not MATH-500, which they nearly saturate
    cost: {chain_tokens: 3700, tokens_per_second: 540}
  - <<: *distilled-14b
    source: nvidia/AceReason-Nemotron-14B
    regime: rl
    cost: {chain_tokens: 4000, tokens_per_second: 540}

  - &distilled-32b
    source: deepseek-ai/DeepSeek-R1-Distill-Qwen-32B
    base: Qwen2.5-32B
    regime: sft
    billions: 32.8
    prompt: thinking
    tensor_parallel: 4
    benchmarks: [olympiadbench] # the design allows two
    max_problems: 60 # of each part
    cost: {chain_tokens: 3500, tokens_per_second: 390}
  - <<: *distilled-32b
    source: Skywork/Skywork-OR1-32B-Preview
    regime: rl
    cost: {chain_tokens: 4500, tokens_per_second: 390}

benchmarks: # each `relative_length` is ASSUMED, against MATH-500
  - math500
  - {source: olympiadbench, relative_length: 2}
  - source: aime # 2024 and 2025: 60 problems, so none is left for tuning
    problems: {predictor: 30, tuning: 0, outcome: 30, oracle: 60}
    tune_on: olympiadbench
    relative_length: 3
  - {source: gpqa, relative_length: 1.8} # Diamond. It is gated: accept its terms, then `hf auth login`
  - {source: livecodebench, relative_length: 2.5} # programs run in bubblewrap
  - {source: gsm8k, problems: {oracle: 0}, relative_length: 0.4} # a checkup only, to see saturation; it decides nothing

problems: # per benchmark; predictor, tuning and outcome problems never overlap
  predictor: 30
  tuning: 10
  outcome: 100
  oracle: 100
  headroom: 15 # the first of the oracle's, on which it also searches

reference: {problems: 30, chains: 4} # separate chains whose mean length turns a percentage into tokens

predictor: # the checkup
  roots: 4 # R
  continuations: 4 # m
  # Four depths for the atlas, then the ablations of how a depth is defined.
  depths: [10%, 25%, 50%, 75%, 256, 4 steps, 4 steps by newline, 4 steps by 64 tokens]

screening: {criteria: [], chains: 32} # separate chains that give criterion b its pass rates and depths

oracle: # the full-size tree, for criteria b and c
  roots: 8
  continuations: 8
  depths: [25% per problem] # one depth: the study design's four do not fit the budget

headroom: {roots: 8, continuations: 8, keep: 2, depths: [25%, 50%, 75%]} # gives H, and again with each PRM

scorers: # both are for mathematics and read 4096 tokens; later steps have no score
  - {source: Qwen/Qwen2.5-Math-PRM-7B, name: qwen, billions: 7.6, processbench_f1: 73.5}
  - source: peiyi9979/math-shepherd-mistral-7b-prm
    name: shepherd
    billions: 7.2
    processbench_f1: 31.5 # both as the Qwen PRM's authors report them
    quality: 0.4 # of its stand-in in a rehearsal; the other's is 0.8

pool: 16 # complete chains a problem, for best-of-n and every baseline
token_budget: 16 chains # of the cell's mean length; a search that has spent it on a problem starts no further round

guidance: # against majority vote at equal tokens; the tuning problems choose among the values in brackets
  - &best-of-n {method: best_of_n, scorer: qwen, n: 8, segmentation: [benchmark, newline]}
  - {<<: *best-of-n, scorer: shepherd}
  - &beam {method: beam, scorer: qwen, roots: 8, keep: [2, 4], segmentation: [benchmark, newline], steps_per_round: 4, rounds: 16}
  - {<<: *beam, scorer: shepherd}
  - {method: agreement, roots: 4, probes: 4, depths: [25%]} # label-free

criteria: # each on all benchmarks but GSM8K
  a: # V predicts the gain on held-out models
    depth: 25%
    outcomes: [pooled] # one row for each cell and PRM, with ProcessBench F1 in the baseline
    alpha: 0.05
    min_error_reduction: 0.10
    kill_tests: [steiger, bootstrap]
    guard_tests: [signflip]
    consequence: Abandon the diagnostic-tool claim and reduce the paper to an atlas.
  b: # RL variants resolve later than SFT variants of the same base
    depth: 25% per problem
    alpha: 0.05
    min_pass_rate: 0.1
    max_pass_rate: 0.9
    consequence: Withdraw the claim that RL variants resolve late.
  c: # the single-stage bound is informative
    depth: 25% per problem
    max_ratio: 5
    alpha: 0.05
    consequence: Report the single-stage bound as uninformative.

power: # all ASSUMED; `--from pilot` fits the components, but no pilot can give the effects
  components: {v: 0.2, v_sd_model: 0.5, v_sd_cell: 0.3, pass_rate: 0.5, pass_rate_sd_problem: 1.3, gain_sd_problem: 0.35}
  slopes: [0.15, 0.3] # a: gain per unit of V
  deltas: [-0.1, -0.05] # b: V(RL) - V(SFT)
  models: [12] # the sizes to try beside the plan's own
  problems: [60, 150]

cost:
  gpu_hours: 700 # the budget
  gpus: 8
  length_spread: 0.7 # ASSUMED, as are the next two
  step_tokens: 40
  scorer_tokens_per_second: 10000
