package main

import (
	"fmt"
	"html"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A chart has a group of horizontal bars for each row.
type chart struct {
	title  string
	series []string
	rows   []string
	values [][]float64
}

func (c *chart) add(row string, values ...float64) {
	c.rows = append(c.rows, row)
	c.values = append(c.values, values)
}

func (b *bench) draw(name string, c chart) error {
	if b.charts == "" || b.filter != "" {
		return nil
	}
	const width, left, maxBarWidth, barHeight, gap, top = 680, 160, 460, 14, 10, 64
	colours := []string{"#9aa0a6", "#632ca6", "#c9b3e6"}
	groupHeight := len(c.series)*barHeight + gap
	scale := maxBarWidth / slices.Max(slices.Concat(c.values...))

	var svg strings.Builder
	text := func(x float64, y int, attributes, content string) {
		fmt.Fprintf(&svg, "<text x=\"%.0f\" y=\"%d\"%s>%s</text>\n", x, y, attributes, html.EscapeString(content))
	}
	bar := func(x, y int, length float64, colour string) {
		fmt.Fprintf(&svg, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", x, y, length, barHeight-2, colour)
	}
	fmt.Fprintf(&svg, "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" font-family=\"sans-serif\" font-size=\"12\">\n",
		width, top+len(c.rows)*groupHeight)
	svg.WriteString("<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n")
	text(10, 22, ` font-size="15" font-weight="bold"`, c.title)
	for i, name := range c.series {
		bar(left+130*i, 36, barHeight-2, colours[i])
		text(float64(left+130*i+18), 46, "", name)
	}
	for row, name := range c.rows {
		y := top + row*groupHeight
		text(left-8, y+(groupHeight-gap)/2+3, ` text-anchor="end"`, name)
		for i, value := range c.values[row] {
			bar(left, y+i*barHeight, value*scale, colours[i])
			text(left+value*scale+5, y+i*barHeight+10, "", figure(value))
		}
	}
	svg.WriteString("</svg>\n")
	if err := os.MkdirAll(b.charts, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(b.charts, name+".svg"), []byte(svg.String()), 0o644)
}
