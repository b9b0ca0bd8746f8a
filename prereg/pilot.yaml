# The pilot: can V be measured on 7B models, does the bound hold, and what will the full study cost?
# Try it first: `harness run pilot --dry-run` for the cost, `harness run pilot --rehearse` for everything else.
# Edit freely until `harness lock`. Comments are not locked; every value is, defaults included.
format: 1
title: "Guidance headroom: pilot on three 7B models"
seed: 20270104 # the full study must have another, or it would draw these rollouts again
pilot: {max_v_margin: 0.1, min_agreeing: 0.8} # the rules of the review that recommends GO or NO_GO
dtype: bfloat16

# DeepSeek's settings for its distilled models. The RL child gets the same, whatever its own config says.
sampling: {temperature: 0.6, top_p: 0.95, max_tokens: 32768}

# Each `cost` is ASSUMED, not measured: the mean chain on MATH-500, and tokens a second on one A100 of 80 GB.
models:
  - source: Qwen/Qwen2.5-7B-Instruct
    base: Qwen2.5-7B # not the base of the other two
    regime: instruct
    billions: 7.6
    prompt: chat
    sampling: {temperature: 0.7, top_p: 0.8, top_k: 20, repetition_penalty: 1.05, max_tokens: 4096} # Qwen's own
    cost: {chain_tokens: 600, tokens_per_second: 5000}
  - source: deepseek-ai/DeepSeek-R1-Distill-Qwen-7B
    base: Qwen2.5-Math-7B
    regime: sft
    billions: 7.6
    prompt: thinking # the instruction goes in the user's turn; there is no system turn
    cost: {chain_tokens: 4000, tokens_per_second: 1800}
  - source: Skywork/Skywork-OR1-Math-7B # trained from the model above
    base: Qwen2.5-Math-7B
    regime: rl
    billions: 7.6
    prompt: thinking
    cost: {chain_tokens: 4500, tokens_per_second: 1800}

benchmarks: # the oracle's tree covers every problem in use; the other three parts divide them and never overlap
  - source: math500
    problems: {predictor: 30, tuning: 10, outcome: 60, oracle: 100}
  - source: aime # 2024 and 2025
    problems: {predictor: 30, tuning: 0, outcome: 30, oracle: 60}
    tune_on: math500 # it has no problem to spare
    relative_length: 3 # ASSUMED, against MATH-500
problems: {headroom: 20} # the first of the oracle's, on which it also searches

reference: {problems: 30, chains: 4} # separate chains whose mean length turns a percentage into tokens

# Criterion b matches pass rates on these chains. No problem is dropped for being easy or hard: V gives such problems
# no weight, and `harness power --from pilot` must see how many there are.
screening: {criteria: [], chains: 32}

oracle: # the full-size tree; criterion b adds a cut of its own
  roots: 8 # R
  continuations: 8 # m
  depths: [10%, 25%, 50%, 75%]

predictor: # the checkup, and the other ways to define a depth, which the pilot is to settle
  roots: 4
  continuations: 4
  depths: [25%, 256, 1024, 4 steps, 4 steps by newline, 4 steps by 64 tokens]

headroom: {roots: 8, continuations: 8, keep: 2, depths: [25%, 50%, 75%]} # the oracle's search, which gives H

scorers:
  - source: Qwen/Qwen2.5-Math-PRM-7B
    billions: 7.6
    processbench_f1: 73.5 # as its authors report it
    context: 4096
    overflow: cut # it reads only the start of a long chain; `window` reads on, at a context for each step

pool: 16 # complete chains a problem, for best-of-n and every baseline
token_budget: 16 chains # of the cell's mean length; a search that has spent it on a problem starts no further round

guidance: # against majority vote at equal tokens; the tuning problems choose among the values in brackets
  - {method: best_of_n, n: 8, segmentation: [benchmark, newline]} # on mathematics, `benchmark` is the blank line
  - {method: beam, roots: 8, keep: [2, 4], steps_per_round: 4, rounds: 16}

criteria: # all exploratory here
  a: {depth: 25%, outcomes: [best]} # NOT_TESTABLE with three models, but it is what runs the guidance
  b: {depth: 25% per problem} # one pair cannot pass, but it shows how many problems can be matched
  c: {depth: 25%}

cost:
  gpu_hours: 150 # the budget
  gpus: 8
  length_spread: 0.7 # ASSUMED, as are the next two
  step_tokens: 40
  scorer_tokens_per_second: 10000
