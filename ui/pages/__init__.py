"""The sidebar's pages: the settings panel and the first-run guide."""
