//go:build linux

package main

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"math"
	"slices"
	"strconv"
	"time"
)

// median returns the median of each figure over a system's rounds, with the slowest
// request and the errors of them all.
func (r *row) median(system string) sample {
	rounds := r.samples[system]
	middle := func(figure func(sample) float64) float64 {
		var values []float64
		for _, round := range rounds {
			values = append(values, figure(round))
		}
		slices.Sort(values)
		return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
	}
	m := sample{
		value: middle(func(s sample) float64 { return s.value }),
		p99:   time.Duration(middle(func(s sample) float64 { return float64(s.p99) })),
		cpu:   time.Duration(middle(func(s sample) float64 { return float64(s.cpu) })),
	}
	for _, round := range rounds {
		m.slowest, m.errors = max(m.slowest, round.slowest), m.errors+round.errors
	}
	return m
}

// advantage is how many times better the row's first system is than another.
func (r *row) advantage(over string) float64 {
	ratio := r.median(r.systems[0]).value / r.median(over).value
	if r.lowerIsBetter {
		return 1 / ratio
	}
	return ratio
}

// print writes a Markdown table.
func (b *bench) print(w io.Writer) {
	fmt.Fprintln(w, "| Work | System | Median | p99, ms | Slowest, ms | Server CPU, µs each | Errors | The first is better by |")
	fmt.Fprintln(w, "|---|---|--:|--:|--:|--:|--:|--:|")
	in := func(d, unit time.Duration) string {
		if d == 0 {
			return ""
		}
		return number(float64(d) / float64(unit))
	}
	for _, r := range b.rows {
		for i, system := range r.systems {
			m, name, ratio := r.median(system), r.name, ""
			if i > 0 {
				name, ratio = "", fmt.Sprintf("%.2f×", r.advantage(system))
			}
			fmt.Fprintf(w, "| %s | %s | %s %s | %s | %s | %s | %d | %s |\n",
				name, system, number(m.value), r.unit, in(m.p99, time.Millisecond), in(m.slowest, time.Millisecond), in(m.cpu, time.Microsecond), m.errors, ratio)
		}
	}
}

// number gives three significant digits, or more before the point, with commas.
func number(v float64) string {
	if v < 100 {
		return strconv.FormatFloat(v, 'g', 3, 64)
	}
	digits := strconv.FormatFloat(v, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// plot draws coffer's advantage over each peer, on a logarithmic scale.
func (b *bench) plot() []byte {
	const width, even, perDecade, top, bar = 890, 470, 130, 44, 15
	x := func(ratio float64) float64 { return even + perDecade*math.Log10(min(max(ratio, 0.1), 400)) }
	colors := map[string]string{nomadName: "#2f7d6d", vaultName: "#b0792a"}
	var body bytes.Buffer
	y := top
	for _, r := range b.rows {
		if len(r.systems) < 2 || colors[r.systems[1]] == "" {
			continue
		}
		fmt.Fprintf(&body, `<text x="12" y="%d">%s</text>`+"\n", y+bar-3, html.EscapeString(r.name))
		for _, peer := range r.systems[1:] {
			if colors[peer] == "" {
				continue
			}
			end := x(r.advantage(peer))
			fmt.Fprintf(&body, `<rect x="%.0f" y="%d" width="%.0f" height="%d" fill="%s"/><text x="%.0f" y="%d" font-size="11">%s× %s</text>`+"\n",
				min(end, even), y, math.Abs(end-even), bar-2, colors[peer], max(end, even)+5, y+bar-4, number(r.advantage(peer)), peer)
			y += bar
		}
		y += bar
	}
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#222">`+"\n", width, y)
	fmt.Fprintln(&svg, `<rect width="100%" height="100%" fill="#fff"/><text x="12" y="24" font-weight="bold">How many times better coffer is</text>`)
	for _, ratio := range []float64{0.1, 1, 10, 100} {
		fmt.Fprintf(&svg, `<path d="M%.0f 30V%d" stroke="#ddd"/><text x="%.0f" y="24" text-anchor="middle">%g×</text>`+"\n", x(ratio), y-bar, x(ratio), ratio)
	}
	return fmt.Appendf(svg.Bytes(), "%s</svg>\n", body.Bytes())
}
