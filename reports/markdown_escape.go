package reports

import (
	"strings"
	"unicode"
)

const maxCommentRunes = 300

// markdownText makes text inert in the middle of a line. Anything but plain
// prose goes into a code span, since GitHub finds mentions, references and links
// even behind backslashes and entities.
func markdownText(text string) string {
	text = shortened(Printable(text))
	if isProse(text) {
		return text
	}
	fence := fenceFor(text, 1)
	return fence + " " + text + " " + fence
}

// markdownCell also guards pipes, which end a cell even inside a code span.
// Renderers disagree on a pipe after a backslash, so that one is spelled out.
func markdownCell(text string) string {
	return strings.NewReplacer(`\|`, `\\u007c`, `|`, `\|`).Replace(markdownText(text))
}

func codeBlock(lines []string) string {
	body := strings.Join(mapped(lines, shortened), "\n")
	fence := fenceFor(body, 3)
	return fence + "text\n" + body + "\n" + fence + "\n"
}

// isProse reports whether a text has nothing that Markdown or GitHub would act on.
func isProse(text string) bool {
	lower := strings.ToLower(text)
	if strings.Contains(lower, "www.") || strings.Contains(lower, "gh-") {
		return false
	}

	// A colon with no space after it can belong to an address or an emoji.
	text = strings.ReplaceAll(text, ": ", " ")
	return !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" .,;'()%=/+-×", r)
	})
}

// fenceFor returns a run of backticks that is longer than any in the text.
func fenceFor(text string, shortest int) string {
	fence := strings.Repeat("`", shortest)
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence
}

func shortened(text string) string {
	if runes := []rune(text); len(runes) > maxCommentRunes {
		return string(runes[:maxCommentRunes]) + "…"
	}
	return text
}
