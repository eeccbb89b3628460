"""What `ui.inspect`, `ui.describe`, `ui.record` and `ui.time_step` do. None of it changes training."""
