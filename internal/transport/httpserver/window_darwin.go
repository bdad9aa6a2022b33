package httpserver

// widenWindow has nothing to do, since macOS has no clamp on the window.
func widenWindow(int, int) {}
