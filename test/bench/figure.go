package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// memoryLimit is the goal for every run of Towline.
const memoryLimit = 256 << 20

// A figure is one line of the report.
type figure struct {
	work              string
	measure           measure
	towline, baseline *side // baseline is nil if there is none
	goal              goal
}

// A measure is what a figure compares.
type measure struct {
	of   func(run) float64
	show func(*side) string
}

var (
	speed    = simple("%.0fk/s", func(r run) float64 { return float64(r.count) / r.elapsed.Seconds() / 1000 })
	duration = simple("%.1f s", func(r run) float64 { return r.elapsed.Seconds() })
	ownCPU   = simple("%.2f s", func(r run) float64 { return r.client.Seconds() })
	tail     = measure{
		of: func(r run) float64 { return r.p99.Seconds() * 1000 },
		show: func(s *side) string {
			return fmt.Sprintf("%.1f ms (p50 %.1f)", s.median(func(r run) float64 { return r.p99.Seconds() * 1000 }),
				s.median(func(r run) float64 { return r.p50.Seconds() * 1000 }))
		},
	}
)

func simple(format string, of func(run) float64) measure {
	return measure{of, func(s *side) string { return fmt.Sprintf(format, s.median(of)) }}
}

// A goal bounds a ratio on one side. The zero goal is none.
type goal struct {
	bound  float64
	atMost bool
}

func atLeast(bound float64) goal { return goal{bound: bound} }
func atMost(bound float64) goal  { return goal{bound, true} }

func (g goal) String() string {
	if g.atMost {
		return fmt.Sprintf("≤ %g", g.bound)
	}
	return fmt.Sprintf("≥ %g", g.bound)
}

// margin is 1 for a ratio that just meets the goal, and more for a better one.
func (g goal) margin(ratio float64) float64 {
	if g.atMost {
		return g.bound / ratio
	}
	return ratio / g.bound
}

// round goes away from the goal, so that a near miss does not read as met.
func (g goal) round(ratio float64) float64 {
	if g.atMost {
		return math.Ceil(ratio*100) / 100
	}
	return math.Floor(ratio*100) / 100
}

// ratios returns Towline's measure over the baseline's for each pair of runs, in ascending order.
func (f figure) ratios() []float64 {
	ratios := make([]float64, len(f.towline.runs))
	for i, ours := range f.towline.runs {
		ratios[i] = f.measure.of(ours) / f.measure.of(f.baseline.runs[i])
	}
	slices.Sort(ratios)
	return ratios
}

func (f figure) missesGoal() bool { return f.goal != goal{} && f.goal.margin(middle(f.ratios())) < 1 }

func (s *side) peak() (most int64) {
	for _, r := range s.runs {
		most = max(most, r.peak)
	}
	return most
}

func (s *side) median(of func(run) float64) float64 {
	values := make([]float64, len(s.runs))
	for i, r := range s.runs {
		values[i] = of(r)
	}
	slices.Sort(values)
	return middle(values)
}

func middle(sorted []float64) float64 { return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2 }

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()) }
