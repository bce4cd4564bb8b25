"""A search from start to saved model. The coordinator never imports torch: workers do."""
