"""The study's statistics on data that exist already. No plan stands behind them, so they are exploratory."""
