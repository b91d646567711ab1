//go:build bench

package bench

import (
	"bytes"
	"fmt"
	"html"
	"slices"
)

// The chart is a grid of panels with horizontal bars, each on a linear scale from zero.
const (
	margin, panelWidth, columns = 24, 450, 2
	labelWidth, longestBar      = 200, 170
	headingHeight, rowHeight    = 50, 26
)

var colours = map[string]string{"Genkan": "#1f6feb", "Plain NGINX": "#8c959f", "HAProxy": "#2da44e", "Traefik": "#d4a72c"}

// svg has a background of its own, so that it reads on dark pages too.
func (r *report) svg() []byte {
	panels := slices.DeleteFunc(slices.Clone(measures), func(m measure) bool { return m.hint == "" || len(r.figures[m]) == 0 })
	var body bytes.Buffer
	y := margin
	for row := range slices.Chunk(panels, columns) {
		bars := 0
		for i, m := range row {
			fmt.Fprintf(&body, "<g transform=\"translate(%d %d)\">\n", margin+i*panelWidth, y)
			drawPanel(&body, m, r.figures[m])
			fmt.Fprintln(&body, "</g>")
			bars = max(bars, len(r.figures[m]))
		}
		y += headingHeight + bars*rowHeight + margin
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img"
 font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13" fill="#1f2328">
<title>Genkan beside plain NGINX, HAProxy and Traefik</title>
<rect width="100%%" height="100%%" rx="8" fill="#fff"/>
%[3]s<text x="%[4]d" y="%[5]d" font-size="11" fill="#59636e">make bench on %[6]s</text>
</svg>
`, 2*margin+columns*panelWidth, y+margin, body.Bytes(), margin, y+4, html.EscapeString(setting()))
}

func drawPanel(to *bytes.Buffer, m measure, figures []figure) {
	fmt.Fprintf(to, "<text y=\"14\" font-size=\"15\" font-weight=\"600\">%s</text>\n", m.title)
	fmt.Fprintf(to, "<text y=\"33\" font-size=\"12\" fill=\"#59636e\">%s</text>\n", m.hint)
	most := 0.0
	for _, f := range figures {
		most = max(most, f.value)
	}
	for i, f := range figures {
		top, width := headingHeight+i*rowHeight, max(1.5, f.value/most*longestBar)
		fmt.Fprintf(to, "<text y=\"%d\">%s <tspan fill=\"#59636e\">%s</tspan></text>\n", top+13, f.proxy, f.label)
		fmt.Fprintf(to, "<rect x=\"%d\" y=\"%d\" width=\"%.1f\" height=\"17\" fill=\"%s\"/>\n", labelWidth, top, width, colours[f.proxy])
		fmt.Fprintf(to, "<text x=\"%.1f\" y=\"%d\">%s</text>\n", labelWidth+width+6, top+13, m.format(f.value))
	}
}
