"""What `ui` and Matplotlib show: shapes, pictures, controls, charts and figures, and the screen that batches them."""
