package main

import (
	"errors"
	"fmt"
	"html/template"
	"math"
	"os"
)

// The plot puts every ratio on one scale, as a multiple of its goal.
var plot = template.Must(template.New("").Parse(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 980 {{.Height}}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="740" y="18" text-anchor="middle" font-weight="bold">Each ratio as a multiple of its goal: median and range</text>
{{range .Ticks}}<path d="M{{.X}} 44V{{$.Height}}" stroke="{{if eq .Label "goal"}}black{{else}}#ddd{{end}}"/><text x="{{.X}}" y="38" text-anchor="middle">{{.Label}}</text>
{{end}}{{range .Marks}}<g transform="translate(0 {{.Y}})" fill="{{.Colour}}"><text x="530" y="4" text-anchor="end" fill="black">{{.Label}}</text>` +
	`<path d="M{{.Low}} 0H{{.High}}" stroke="{{.Colour}}" stroke-width="2"/><circle cx="{{.X}}" r="4"/><text x="{{.High}}" dx="8" y="4">{{.Note}}</text></g>
{{end}}</svg>
`))

type mark struct {
	Label, Note, Colour string
	X, Y, Low, High     int
}

// across places a margin on a logarithmic scale, from a quarter of the goal to eight times it.
func across(margin float64) int { return 680 + int(68*min(max(math.Log2(margin), -2), 3)) }

// writePlot draws the figures that have goals.
func writePlot(path string, figures []figure) error {
	drawing := struct {
		Height       int
		Ticks, Marks []mark
	}{Height: 58}
	for i, label := range []string{"¼", "½", "goal", "2", "4", "8"} {
		drawing.Ticks = append(drawing.Ticks, mark{Label: label, X: across(math.Exp2(float64(i - 2)))})
	}
	for _, f := range figures {
		if f.goal == (goal{}) {
			continue
		}
		ratios := f.ratios()
		first, last := across(f.goal.margin(ratios[0])), across(f.goal.margin(ratios[len(ratios)-1]))
		m := mark{
			Label: f.work + ", against " + f.baseline.name, Note: fmt.Sprintf("%.2f", f.goal.round(middle(ratios))), Colour: "#0a6ebd",
			X: across(f.goal.margin(middle(ratios))), Y: drawing.Height, Low: min(first, last), High: max(first, last),
		}
		if f.missesGoal() {
			m.Note, m.Colour = m.Note+", missed", "#c4410c"
		}
		drawing.Marks, drawing.Height = append(drawing.Marks, m), drawing.Height+18
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return errors.Join(plot.Execute(file, drawing), file.Close())
}
