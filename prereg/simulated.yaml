# A whole study on the simulated engine, with the effects planted. No model is loaded.
# Edit freely until `harness lock`. Comments are not locked; every value is, defaults included.
format: 1
title: Rehearsal with planted effects
seed: 20261225 # fixes the simulated models, the split of problems, every rollout's seed and every bootstrap

engine: simulated
simulation:
  pass_rate: 0.4 # of a typical cell
  v: 0.2 # V at a quarter of the chain, in a typical cell
  v_spread: 1.2 # SD of logit V between cells. Cells that settle sooner give the scorer more to find.

models: [sim-01, sim-02, sim-03, sim-04, sim-05, sim-06, sim-07, sim-08, sim-09, sim-10, sim-11, sim-12]

benchmarks:
  - {source: arithmetic, name: sums-3, steps: 3}
  - {source: arithmetic, name: sums-4, steps: 4}
  - {source: arithmetic, name: sums-5, steps: 5}

sampling:
  max_tokens: 64

problems: # per benchmark; predictor, tuning and outcome problems never overlap
  predictor: 30
  tuning: 4
  outcome: 80
  oracle: 30
  headroom: 10 # the first of the oracle's, on which it also searches
problems_per_unit: 80 # a unit is one stored file

reference: # separate chains whose mean length turns a percentage into tokens
  problems: 10
  chains: 4

predictor: # the checkup
  roots: 4 # R
  continuations: 4 # m
  depths: [25%, 50%, 75%]

oracle: # the tree on which the bound meets the oracle's gain
  roots: 8
  continuations: 8

headroom: # the oracle's search, which gives H, and the same search with each PRM in its place
  roots: 4
  continuations: 4
  depths: [25%, 50%]

scorers: # PRMs
  - source: simulated
    quality: 0.7 # 1 is the true value of a chain's steps, 0 is noise
    billions: 1.5 # of parameters; a simulated model has 7

token_budget: 16 chains # for each method and problem, in chains of the cell's mean length

guidance: # really run on the outcome problems, against majority vote at equal tokens
  - method: best_of_n
    n: 8
  - method: weighted # votes weighted by score, from the same pool
    n: 8
  - method: beam
    roots: 2
    keep: 1
    steps_per_round: 8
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
  c: # the single-stage bound is informative
    depth: 25%
    max_ratio: 5
    alpha: 0.05
    consequence: Report the single-stage bound as uninformative.
