package model

// Counting tells the workers how to count requests. A series is an array of cells:
// the number of requests, and then for each histogram its sum and its buckets.
type Counting struct {
	Cells int `json:"cells"`
	// Histograms holds those that are not excluded, by their metrics' names.
	Histograms map[string]Histogram `json:"histograms"`
	// MaxSeries bounds the series that a worker holds, and MaxUndefined those among them
	// with a host that no Ingress names. At 0, such hosts are not told apart.
	MaxSeries    int `json:"maxSeries"`
	MaxUndefined int `json:"maxUndefined"`
	// NativeScale is the number of native buckets to each doubling, or 0 for none.
	NativeScale float64 `json:"nativeScale"`
}

// Histogram places whole milliseconds or bytes in a series' cells.
type Histogram struct {
	// Sum is the cell of the sum. After it comes one for each bound, and one for what is above them all.
	Sum    int     `json:"sum"`
	Bounds []int64 `json:"bounds"`
	// PerUnit is how many of its values make a second or a byte.
	PerUnit float64 `json:"perUnit"`
}
