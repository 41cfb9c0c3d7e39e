package page

import (
	"html/template"
	"image/color"
	"strings"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/vgsvg"
)

// side is the width and height of every drawing; the page stretches it to fit.
const side = 1000

// canvas draws a chart's marks, at the places that its two axes give to values.
type canvas struct {
	svg  *vgsvg.Canvas
	x, y axis
}

type point struct{ x, y float64 }

func (p point) drawable() bool { return drawable(p.x) && drawable(p.y) }

func newCanvas(x, y axis) canvas { return canvas{svg: vgsvg.New(side, side), x: x, y: y} }

func (c canvas) at(p point) vg.Point {
	return vg.Point{X: vg.Length(c.x.fraction(p.x) * side), Y: vg.Length(c.y.fraction(p.y) * side)}
}

func (c canvas) path(points []point) vg.Path {
	var path vg.Path
	for _, p := range points {
		if !p.drawable() {
			continue
		}

		if len(path) == 0 {
			path.Move(c.at(p))
		} else {
			path.Line(c.at(p))
		}
	}
	return path
}

func (c canvas) line(colour color.Color, width vg.Length, points ...point) {
	c.stroke(colour, width, c.path(points))
}

// dots are very short strokes with round caps, which stay round when stretched.
func (c canvas) dots(colour color.Color, width vg.Length, points ...point) {
	var path vg.Path
	for _, p := range points {
		if p.drawable() {
			path.Move(c.at(p))
			path.Line(c.at(p).Add(vg.Point{X: 0.1}))
		}
	}
	c.stroke(colour, width, path)
}

func (c canvas) stroke(colour color.Color, width vg.Length, path vg.Path) {
	if len(path) > 0 {
		c.svg.SetColor(colour)
		c.svg.SetLineWidth(width)
		c.svg.Stroke(path)
	}
}

func (c canvas) area(colour color.Color, outline ...point) {
	if path := c.path(outline); len(path) > 0 {
		path.Close()
		c.svg.SetColor(colour)
		c.svg.Fill(path)
	}
}

// inline returns the drawing without the prologue of an SVG file.
func (c canvas) inline() (template.HTML, error) {
	var file strings.Builder
	if _, err := c.svg.WriteTo(&file); err != nil {
		return "", err
	}

	_, body, _ := strings.Cut(file.String(), "<g ")
	return template.HTML(`<svg viewBox="0 0 1000 1000" preserveAspectRatio="none" aria-hidden="true"><g ` + body), nil
}

// palette has a colour for each series, on a light page as on a dark one.
var palette = [...]ink{0x2f7ed8, 0xe8792b, 0x1fa37a, 0xd6456b, 0x8a63d2, 0xc2a012, 0x22b5cf, 0x9c6644, 0xe377c2, 0x7cb332, 0x7d8794, 0xb02cb0}

// ink is an opaque colour, as 0xRRGGBB.
type ink uint32

func (i ink) RGBA() (r, g, b, a uint32) { return i.faded(0xff).RGBA() }

func (i ink) faded(alpha uint8) color.Color {
	return color.NRGBA{R: uint8(i >> 16), G: uint8(i >> 8), B: uint8(i), A: alpha}
}
