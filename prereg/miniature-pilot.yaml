# The miniature's pilot. `python -m examples.miniature train` writes the files named here.
format: 1
title: Pilot of the miniature, a test of the instrument on tiny models
rationale: >-
  This pilot tests the instrument and shows nothing about large models. It measures lengths, speed and variance for the
  miniature's power analysis, on three of its models and on problems that the miniature cannot draw.
seed: 20261227

engine: vllm
dtype: float32

pilot: {}

models: # one of each regime, from three families
  - {source: miniature/models/ash, regime: base}
  - {source: miniature/models/birch-sft, base: birch, regime: sft}
  - {source: miniature/models/cedar-rl, base: cedar, regime: rl}

benchmarks:
  - &task {source: miniature/problems/pilot/sums.jsonl, checker: integer, prompts: {few_shot: "{question}\n", stop: []}}
  - {<<: *task, source: miniature/problems/pilot/products.jsonl}
  - {<<: *task, source: miniature/problems/pilot/gaps.jsonl}

sampling: {temperature: 1, max_tokens: 20}

problems: {predictor: 30, outcome: 12, oracle: 20}
problems_per_unit: 64

reference: {problems: 10, chains: 4}
predictor: {roots: 4, continuations: 4}
oracle: {roots: 8, continuations: 8}

scorers:
  - {source: miniature/models/prm-strong, aggregation: min}

guidance: # for the spread of gains between problems
  - {method: best_of_n, n: 8}

criteria:
  a: {depth: 25%} # it takes six models, so three give NOT_TESTABLE

cost: {chain_tokens: 12, length_spread: 0.1, step_tokens: 1, tokens_per_second: 2000, gpu_hours: 1} # on one CPU core
