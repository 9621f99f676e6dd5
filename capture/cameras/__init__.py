"""Camera sources: GenICam polarization cameras and ordinary webcams."""
