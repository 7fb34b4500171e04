"""What every layer may use: errors, limits, files, options, progress and text."""
