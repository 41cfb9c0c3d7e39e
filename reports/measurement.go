package reports

// Benchmark is the runs of one workload.
type Benchmark struct {
	// Name is such as "backfill/pipelined".
	Name    string   `json:"name"`
	Metrics []Metric `json:"metrics"`
	// Stages is the median CPU time of each stage, in the pipeline's order.
	Stages []Stage `json:"stages,omitempty"`
	// Memory is the resident size over one run: seconds against bytes.
	Memory []Point `json:"memory,omitempty"`
}

// Unit is what a metric counts.
type Unit string

const (
	Seconds   Unit = "s"
	Bytes     Unit = "B"
	PerSecond Unit = "events/s"
	Count     Unit = "count"
)

// Metric is one quantity, with a sample from each run.
type Metric struct {
	// Name is such as "wall", "cpu", "rate", "peak RSS" or "eth_getLogs calls".
	Name    string    `json:"name"`
	Unit    Unit      `json:"unit"`
	Samples []float64 `json:"samples"`
	Estimate
}

// Estimate is a median with its confidence interval.
type Estimate struct {
	Median float64 `json:"median"`
	Low    float64 `json:"low"`
	High   float64 `json:"high"`
	// Confidence is the level that the interval has, which few samples keep below the one asked for.
	Confidence float64 `json:"confidence"`
}

// Stage is a part of the pipeline.
type Stage struct {
	Name    string  `json:"name"`
	Seconds float64 `json:"seconds"`
	// Harness marks time that a live run would not spend, such as the replayer's.
	Harness bool `json:"harness,omitempty"`
}

// Comparison is a candidate's cost over a base's, with a ratio from each pair of runs.
type Comparison struct {
	Name   string    `json:"name"`
	Ratios []float64 `json:"ratios"`
	Estimate
}

// Chart is one or more series over a common axis.
type Chart struct {
	Title  string `json:"title"`
	XLabel string `json:"x_label"`
	// TimeAxis says that X is Unix seconds.
	TimeAxis bool     `json:"time_axis,omitempty"`
	Series   []Series `json:"series"`
}

// Series is a line of points in the order of X.
type Series struct {
	Name   string  `json:"name"`
	Points []Point `json:"points"`
}

// Point is a value, or a gap if Y is nil.
type Point struct {
	X float64  `json:"x"`
	Y *float64 `json:"y"`
}
