"""Secondary results. Like verdicts they are pure functions of a lock and its evidence, but they decide nothing."""
