package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

var errMissed = errors.New("a goal was missed")

const missed = ", **missed**"

// report prints the figures as a Markdown table, and returns errMissed if one falls short of its goal.
func report(w io.Writer, figures []figure) error {
	text := "| Work | Against | Towline | Baseline | Ratio (range) | Goal | CPU s | Baseline's CPU s | MiB |\n" + strings.Repeat("|---", 9) + "|\n"
	for _, f := range figures {
		text += "| " + strings.Join(f.cells(), " | ") + " |\n"
	}
	if _, err := io.WriteString(w, text); err != nil {
		return err
	}
	if strings.Contains(text, missed) {
		return errMissed
	}
	return nil
}

func (f figure) cells() []string {
	var against, baseline, ratio, target, baselineCPU, memory string
	if f.baseline != nil {
		ratios, round := f.ratios(), f.goal.round
		against, baseline, baselineCPU = f.baseline.name, f.measure.show(f.baseline), f.baseline.cpu()
		ratio = fmt.Sprintf("%.2f (%.2f–%.2f)", round(middle(ratios)), round(ratios[0]), round(ratios[len(ratios)-1]))
	}
	if f.goal != (goal{}) {
		target = f.goal.String()
	}
	if f.missesGoal() {
		target += missed
	}
	if peak := f.towline.peak(); peak >= memoryLimit {
		memory = fmt.Sprint(peak>>20, missed)
	} else if peak > 0 {
		memory = fmt.Sprint(peak >> 20)
	}
	return []string{f.work, against, f.measure.show(f.towline), baseline, ratio, target, f.towline.cpu(), baselineCPU, memory}
}

// cpu shows the processor seconds of the client and of the servers.
func (s *side) cpu() string {
	return fmt.Sprintf("%.1f + %.1f", s.median(ownCPU.of), s.median(func(r run) float64 { return r.servers.Seconds() }))
}
