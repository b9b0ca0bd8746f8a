# Two small real models on generated sums: about 60,000 tokens, a few minutes on two CPU cores.
# Edit freely until `harness lock`. Comments are not locked; every value is, defaults included.
format: 1
title: Quickstart on two SmolLM2-135M models
seed: 20261225 # fixes the split of problems, every rollout's seed and every bootstrap

engine: auto # vLLM if it is installed, else transformers; `harness run --server URL` uses a running vLLM

models: # hub ids or folders; the lock pins each to a commit or to its files
  - source: HuggingFaceTB/SmolLM2-135M
    prompt: few_shot
  - source: HuggingFaceTB/SmolLM2-135M-Instruct
    prompt: few_shot

benchmarks:
  - source: arithmetic # "Start with 7. Add 1. Add 5. Add 4."
    steps: 3

sampling: # a model can override any of these under its own `sampling`
  temperature: 0.7
  top_p: 1.0
  max_tokens: 64 # for a whole chain; one that reaches it counts as wrong

problems: # per benchmark; predictor, tuning and outcome problems never overlap
  predictor: 20
  tuning: 0
  outcome: 6
  oracle: 16

predictor: # the checkup, which measures V
  roots: 4 # R
  continuations: 4 # m
  depths: [4, 18, 27] # tokens: before the first sum, after the second, after the third

oracle: # the tree on which the bound meets the oracle's gain; a real study uses R = m = 8
  roots: 4
  continuations: 4

guidance: # really run on the outcome problems, against majority vote at equal tokens
  - method: agreement # keep the prefix whose probes agree most; needs no labels
    roots: 4
    probes: 4
    depths: [18]

criteria:
  a: # V predicts the gain on held-out models. It takes six models, so two give NOT_TESTABLE.
    depth: 18
    outcomes: [agreement]
    alpha: 0.05
    min_error_reduction: 0.10
    kill_tests: [steiger, bootstrap]
    guard_tests: [signflip]
    consequence: Abandon the diagnostic-tool claim and reduce the paper to an atlas.
  c: # the single-stage bound is informative
    depth: 18
    max_ratio: 5
    alpha: 0.05
    consequence: Report the single-stage bound as uninformative.

power: # assumptions of `harness power`; with `--from PILOT` the components are fitted instead
  components: {v: 0.3, pass_rate: 0.4, gain_sd_problem: 0.35}
  slopes: [0.3] # a: gain per unit of V
  problems: [50]
  replicates: 200 # a real study takes 1000

cost: {chain_tokens: 36, length_spread: 0.1, tokens_per_second: 400} # for `harness run --dry-run`
