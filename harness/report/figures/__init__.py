"""The report's figures. Each module turns stored results into a `Chart`, and `files.draw_figures` draws them."""
