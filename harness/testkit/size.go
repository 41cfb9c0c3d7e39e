package testkit

import "os"

// FullSize reports whether tests are to run at their full sizes, as they do in CI.
func FullSize() bool { return os.Getenv("MYNAH_FULL_SIZE") != "" }

// QuickOrFull returns the size for a quick run, or the full one.
func QuickOrFull[V any](quick, full V) V {
	if FullSize() {
		return full
	}
	return quick
}
