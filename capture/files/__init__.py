"""File sources: images, directories, .npy and .raw stacks, recordings and videos."""
