package query

import (
	"regexp"
	"slices"
	"strings"

	"github.com/mynah-indexer/mynah/indexer/query/rewrite"
)

// This file does the little that has to be done to SQL as text, before DuckDB can parse it.
// What it gives is always parsed and checked afterwards, so a slip here cannot let a statement through.

// token matches a comment, a quoted text or name, a word, or one other character.
var token = regexp.MustCompile(`(?s)--[^\n]*|/\*.*?\*/|\b[eE]'(?:\\.|[^'\\])*'|'[^']*'|"[^"]*"|\$\$.*?\$\$|\w+|\S`)

// blank returns as many spaces as a text has bytes, but keeps its line breaks, so that offsets and lines stay as they were.
func blank(text string) string {
	spaces := []byte(text)
	for i, b := range spaces {
		if b != '\n' {
			spaces[i] = ' '
		}
	}
	return string(spaces)
}

func withoutComments(text string) string {
	return token.ReplaceAllStringFunc(text, func(t string) string {
		if strings.HasPrefix(t, "--") || strings.HasPrefix(t, "/*") {
			return blank(t)
		}
		return t
	})
}

// piece is one statement of a file, without its comments and its semicolon.
type piece struct {
	text string
	// line is the line of the file on which the text starts.
	line int
}

func splitStatements(file string) []piece {
	file = withoutComments(file) + "\n;"

	var pieces []piece
	start, line := 0, 1
	for _, span := range token.FindAllStringIndex(file, -1) {
		if file[span[0]] != ';' {
			continue
		}

		text := file[start:span[0]]
		trimmed := strings.TrimSpace(text)
		if trimmed != "" {
			pieces = append(pieces, piece{text: trimmed, line: line + lineAt(text, strings.Index(text, trimmed)) - 1})
		}
		line += strings.Count(text, "\n")
		start = span[1]
	}
	return pieces
}

// OneStatement returns a statement without its comments and its semicolon, to stand inside another.
func OneStatement(text string) string {
	var texts []string
	for _, p := range splitStatements(text) {
		texts = append(texts, p.text)
	}
	return strings.Join(texts, " ")
}

// EndsStatement reports whether a text ends in a semicolon that is outside any quotes or comment.
func EndsStatement(text string) bool {
	tokens := token.FindAllString(withoutComments(text), -1)
	isUnclosed := slices.Contains(tokens, "'") || slices.Contains(tokens, `"`)
	return len(tokens) > 0 && tokens[len(tokens)-1] == ";" && !isUnclosed
}

var explainPrefix = regexp.MustCompile(`(?i)^\s*EXPLAIN(\s+ANALY[SZ]E)?\b`)

// cutExplain returns the words by which a statement asks for its plan, if it does, and the statement with blanks in their place.
func cutExplain(statement string) (prefix, rest string) {
	prefix = explainPrefix.FindString(withoutComments(statement))
	return strings.TrimSpace(prefix), blank(prefix) + statement[len(prefix):]
}

// pivotClause follows one PIVOT's ON clause through the tokens at its depth of parentheses.
type pivotClause struct {
	// isPivot is set by the keyword, and isOn while the tokens are those of the ON clause.
	isPivot, isOn bool
	hasList       bool
}

var endsPivotExpression = []string{",", ")", ";", "USING", "GROUP", "ORDER", "LIMIT", "OFFSET", "UNION", "EXCEPT", "INTERSECT"}

// listPivotValues gives each ON expression of a PIVOT an IN list if it has none. See rewrite.AllValues.
func listPivotValues(statement string) string {
	code := withoutComments(statement) + "\n;"
	spans := token.FindAllStringIndex(code, -1)

	var out strings.Builder
	copied := 0
	stack := []pivotClause{{}}
	for i, span := range spans {
		word := strings.ToUpper(code[span[0]:span[1]])
		clause := &stack[len(stack)-1]

		if clause.isOn && slices.Contains(endsPivotExpression, word) {
			if !clause.hasList {
				end := spans[i-1][1]
				out.WriteString(statement[copied:end] + " IN (" + quoteText(rewrite.AllValues) + ")")
				copied = end
			}
			*clause = pivotClause{isOn: word == ","}
		}

		switch {
		case word == "(" || word == "[":
			stack = append(stack, pivotClause{})
		case (word == ")" || word == "]") && len(stack) > 1:
			stack = stack[:len(stack)-1]
		case word == "PIVOT" || word == "PIVOT_WIDER":
			clause.isPivot = true
		case word == "FOR" && len(stack) > 1:
			// This is the standard form, PIVOT (… FOR x IN (…)). An ON after it belongs to a join.
			stack[len(stack)-2].isPivot = false
		case word == "ON" && clause.isPivot:
			*clause = pivotClause{isOn: true}
		case word == "IN":
			clause.hasList = true
		}
	}
	return out.String() + statement[copied:]
}
