# The whole study on tiny trained models. `python -m examples.miniature train` writes the files named here.
format: 1
title: The study in miniature, a test of the instrument on tiny models
rationale: >-
  This study tests the instrument and shows nothing about large models. Twelve Qwen2 models of under a million
  parameters, in four families of a base, a distilled and an RL-trained variant, solve three generated tasks of eight
  steps. No effect is planted, and the thresholds are the defaults. Its sizes were set from the speed of a rehearsal on
  other seeds and problems. It is run once, and every verdict is published.
seed: 20261226

engine: vllm
dtype: float32

models:
  - {source: miniature/models/ash, regime: base}
  - {source: miniature/models/ash-sft, base: ash, regime: sft}
  - {source: miniature/models/ash-rl, base: ash, regime: rl}
  - {source: miniature/models/birch, regime: base}
  - {source: miniature/models/birch-sft, base: birch, regime: sft}
  - {source: miniature/models/birch-rl, base: birch, regime: rl}
  - {source: miniature/models/cedar, regime: base}
  - {source: miniature/models/cedar-sft, base: cedar, regime: sft}
  - {source: miniature/models/cedar-rl, base: cedar, regime: rl}
  - {source: miniature/models/elm, regime: base}
  - {source: miniature/models/elm-sft, base: elm, regime: sft}
  - {source: miniature/models/elm-rl, base: elm, regime: rl}

benchmarks:
  - &task {source: miniature/problems/study/sums.jsonl, checker: integer, prompts: {few_shot: "{question}\n", stop: []}}
  - {<<: *task, source: miniature/problems/study/products.jsonl}
  - {<<: *task, source: miniature/problems/study/gaps.jsonl}

sampling: {temperature: 1, max_tokens: 20} # as in training; a chain has about 12 tokens

problems: {predictor: 30, tuning: 12, outcome: 80, oracle: 40, headroom: 8}
problems_per_unit: 80

reference: {problems: 30, chains: 4}

predictor: # the checkup. A line is one token, so the last three depths fall on cuts that the first three sample.
  roots: 4
  continuations: 4
  depths: [25%, 50%, 75%, 6, 3 steps, 1 step by 3 tokens]

screening: {criteria: [], chains: 16} # separate chains on which criterion b matches pass rates

oracle: {roots: 8, continuations: 8}

headroom: {searches: [beam, halving], roots: 4, continuations: 4, keep: 2, depths: [25%, 50%]}

scorers: # each judges a line given the one before, so a solution is as good as its worst line
  - &prm {source: miniature/models/prm-weak, aggregation: min, processbench: miniature/problems/processbench.jsonl}
  - {<<: *prm, source: miniature/models/prm-strong}

token_budget: 16 chains
baseline_limit: 2 # these PRMs are as large as the policies; charging them in full would multiply the baseline's cost

guidance:
  - {method: best_of_n, scorer: prm-weak, n: 8, aggregation: [min, product]}
  - {method: best_of_n, scorer: prm-strong, n: 8, aggregation: [min, product]}
  - {method: weighted, scorer: prm-weak, n: 8}
  - {method: weighted, scorer: prm-strong, n: 8}
  - {method: beam, scorer: prm-weak, roots: 4, keep: [1, 2], steps_per_round: 2, rounds: 3}
  - {method: beam, scorer: prm-strong, roots: 4, keep: [1, 2], steps_per_round: 2, rounds: 3}
  - {method: agreement, roots: 4, probes: 3, depths: 50%}

criteria:
  a: # V predicts the gain on held-out models
    depth: 25%
    outcomes: [pooled]
    alpha: 0.05
    min_error_reduction: 0.10
    kill_tests: [steiger, bootstrap]
    guard_tests: [signflip]
    consequence: For these tiny models, abandon the diagnostic-tool claim and report an atlas.
  b: # RL variants resolve later than SFT variants of the same base
    depth: 25% per problem
    alpha: 0.05
    min_pass_rate: 0.1
    max_pass_rate: 0.9
    max_difference: 0.125
    consequence: For these tiny models, withdraw the claim that RL variants resolve late.
  c: # the single-stage bound is informative
    depth: 25% per problem
    max_ratio: 5
    alpha: 0.05
    consequence: For these tiny models, report the single-stage bound as uninformative.

power: # `--from miniature-pilot` fits the variance components; the rest are assumptions
  slopes: [0.3, 0.6]
  gain_sd_model: 0.02
  gain_sd_cell: 0.02
  deltas: [-0.1]
  models: [12]
  problems: [80]
  replicates: 200

cost: {chain_tokens: 12, length_spread: 0.1, step_tokens: 1, tokens_per_second: 2000, gpu_hours: 1} # on one CPU core
