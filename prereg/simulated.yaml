# A whole study on the simulated engine, with the three effects planted. No model is loaded.
# Edit freely until `harness lock`. Comments are not locked; every value is, defaults included.
format: 1
title: Rehearsal with planted effects
seed: 20261225 # fixes the simulated models, the split of problems, every rollout's seed and every bootstrap

engine: simulated
simulation:
  pass_rate: 0.4 # of a typical cell
  v: 0.35 # V at a quarter of the chain, in a typical cell
  v_spread: 1.2 # SD of logit V between cells. Cells that settle sooner give the scorer more to find.
  rl_delay: 1 # how far logit V falls from an SFT variant to its RL child
  pass_rate_spread: 0.1 # SD of the logit pass rate between cells

models: # six families
  - {source: ash-sft, base: ash, regime: sft}
  - {source: ash-rl, base: ash, regime: rl}
  - {source: birch-sft, base: birch, regime: sft}
  - {source: birch-rl, base: birch, regime: rl}
  - {source: cedar-sft, base: cedar, regime: sft}
  - {source: cedar-rl, base: cedar, regime: rl}
  - {source: elm-sft, base: elm, regime: sft}
  - {source: elm-rl, base: elm, regime: rl}
  - {source: fir-sft, base: fir, regime: sft}
  - {source: fir-rl, base: fir, regime: rl}
  - {source: oak-sft, base: oak, regime: sft}
  - {source: oak-rl, base: oak, regime: rl}

benchmarks:
  - {source: arithmetic, name: sums-3, steps: 3}
  - {source: arithmetic, name: sums-4, steps: 4}

sampling:
  max_tokens: 64

problems: # per benchmark; predictor, tuning and outcome problems never overlap
  predictor: 30
  tuning: 4
  outcome: 60
  oracle: 30
  headroom: 10 # the first of the oracle's, on which it also searches
problems_per_unit: 60 # a unit is one stored file

reference: # separate chains whose mean length turns a percentage into tokens
  problems: 10
  chains: 4

predictor: # the checkup
  roots: 4 # R
  continuations: 4 # m
  depths: [25%, 75%, 8, 2 steps, 1 step by 8 tokens] # the last three are ablations; one cut is sampled once

screening: {criteria: [], chains: 16} # separate chains that give criterion b its pass rates and depths

oracle: # the full-size tree, for criteria b and c
  roots: 8
  continuations: 8

headroom: # the oracle's search, which gives H, and the same search with each PRM in its place
  roots: 4
  continuations: 4
  depths: [25%, 50%]

scorers: # PRMs
  - source: simulated
    quality: 0.7 # 1 is the true value of a chain's steps, 0 is noise
    aggregation: last # its score is a value, so the last step's says most; the default is min
    billions: 1.5 # of parameters; a simulated model has 7

pool: 16 # complete chains a problem, for best-of-n and every baseline
token_budget: 16 chains # of the cell's mean length; a search that has spent it on a problem starts no further round

guidance: # really run on the outcome problems, against majority vote at equal tokens
  - method: best_of_n
    n: 8
  - method: weighted # votes weighted by score, from the same pool
    n: 8
    aggregation: [last, min] # several values: the tuning problems choose one for each cell

criteria:
  a: # V predicts the gain on held-out models
    depth: 25%
    outcomes: [best_of_n]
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

power: # assumptions of `harness power`; with `--from PILOT` the components are fitted instead
  components: {v: 0.25, v_sd_model: 0.8, v_sd_cell: 0.7, pass_rate: 0.4, pass_rate_sd_problem: 1, gain_sd_problem: 0.4}
  slopes: [0.3, 0.6] # a: gain per unit of V
  gain_sd_model: 0.04
  gain_sd_cell: 0.05
  deltas: [-0.1] # b: V(RL) - V(SFT)
  models: [6, 12]
  replicates: 200 # a real study takes 1000

cost: {chain_tokens: 35, length_spread: 0.4, step_tokens: 4, tokens_per_second: 2000, gpu_hours: 1} # as if on a GPU
