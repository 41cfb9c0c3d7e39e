package tapes

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"html"
	"io"
	"regexp"
	"slices"
)

// Mask overwrites every credential in text with as many stars, and returns text.
// It finds one in any case of letters, and through percent-encoding and the
// escapes of JSON and HTML. It spares the inside of 0x hex, the numbers of JSON
// and the names in a JSON-RPC reply, so that a reply can still be read.
func (s *Secrets) Mask(text []byte) []byte { return s.mask(text, false) }

// maskCertain is Mask for text that is probably data. It masks only what can hardly be anything but a key.
func (s *Secrets) maskCertain(text []byte) []byte { return s.mask(text, true) }

func (s *Secrets) maskString(text string) string { return string(s.Mask([]byte(text))) }

// maxEscapes is how many layers of escapes are looked through. A URL quoted in
// an HTML page that is quoted in a JSON error has three.
const maxEscapes = 4

func (s *Secrets) mask(text []byte, certainOnly bool) []byte {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.tokens) == 0 {
		return text
	}

	v := newView(text)
	for range 1 + maxEscapes {
		for _, t := range s.tokens {
			if t.certain || !certainOnly {
				v.star(t, text)
			}
		}

		var changed bool
		v, changed = v.unescape()
		if !changed {
			break
		}
	}
	return text
}

// view is a text in lower case, with some layers of its escapes undone.
type view struct {
	text []byte
	// offsets holds, for each byte and for the end, where it lies in the original. It is nil if nothing has moved.
	offsets []int32
}

func newView(original []byte) view { return view{text: appendLower(nil, original)} }

// appendLower changes only ASCII letters, so that lengths stay the same.
func appendLower(dst, text []byte) []byte {
	start := len(dst)
	dst = append(dst, text...)
	for i := start; i < len(dst); i++ {
		if 'A' <= dst[i] && dst[i] <= 'Z' {
			dst[i] += 'a' - 'A'
		}
	}
	return dst
}

func (v view) offset(i int) int32 {
	if v.offsets == nil {
		return int32(i)
	}
	return v.offsets[i]
}

var escapePattern = regexp.MustCompile(`%[0-9a-f]{2}|&#?\w{1,10};|\\ud[89ab]..\\u....|\\u[0-9a-f]{4}|\\["\\/bfnrt]`)

// unescape undoes one layer of escapes, and reports whether there were any.
func (v view) unescape() (view, bool) {
	if !bytes.ContainsAny(v.text, `%&\`) {
		return v, false
	}

	var next view
	done := 0
	keepUpTo := func(end int) {
		next.text = append(next.text, v.text[done:end]...)
		for ; done < end; done++ {
			next.offsets = append(next.offsets, v.offset(done))
		}
	}
	for _, match := range escapePattern.FindAllIndex(v.text, -1) {
		keepUpTo(match[0])
		next.text = appendLower(next.text, decodeEscape(v.text[match[0]:match[1]]))
		for len(next.offsets) < len(next.text) {
			next.offsets = append(next.offsets, v.offset(match[0]))
		}
		done = match[1]
	}
	keepUpTo(len(v.text))
	next.offsets = append(next.offsets, v.offset(len(v.text)))

	return next, !bytes.Equal(next.text, v.text)
}

func decodeEscape(escape []byte) []byte {
	switch escape[0] {
	case '%':
		decoded, _ := hex.AppendDecode(nil, escape[1:]) // The pattern admits only hex digits.
		return decoded
	case '&':
		return []byte(html.UnescapeString(string(escape)))
	}

	var decoded string
	if json.Unmarshal([]byte(`"`+string(escape)+`"`), &decoded) != nil {
		return escape
	}
	return []byte(decoded)
}

// star overwrites in the original each place where the view shows a token.
func (v view) star(t token, original []byte) {
	for start := 0; ; start++ {
		n := bytes.Index(v.text[start:], t.text)
		if n < 0 {
			return
		}
		start += n
		end := start + len(t.text)
		if t.isCoincidence(v.text[:start], v.text[end:]) {
			continue
		}

		// A backslash that was left before the stars would make a JSON string invalid.
		from := int(v.offset(start))
		if backslashesBefore(original, from)%2 == 1 {
			from--
		}
		for i := from; i < int(v.offset(end)); i++ {
			original[i] = '*'
		}
	}
}

const (
	digits    = "0123456789"
	hexDigits = digits + "abcdef"
	letters   = "abcdefghijklmnopqrstuvwxyz"
	spaces    = " \t\r\n"
)

// isCoincidence reports whether the token, between two texts, is part of something else and not an echo.
func (t token) isCoincidence(before, after []byte) bool {
	if t.wholeWord && (endsInWord(before) || len(after) > 0 && endsInWord(after[:1])) {
		return true
	}

	// The look back is bounded, so that many matches in one long run of hex take linear time.
	const farthest = 4096
	before = before[max(0, len(before)-farthest):]
	if consistsOf(t.text, hexDigits) {
		rest := bytes.TrimRight(before, hexDigits)
		if bytes.HasSuffix(rest, []byte("0x")) || len(rest) == 0 && len(before) == farthest {
			return true
		}
	}

	isBareValue := consistsOf(t.text, digits) || string(t.text) == "null" || string(t.text) == "true"
	if isBareValue && bytes.HasSuffix(bytes.TrimRight(before, spaces+"-"), []byte(`":`)) {
		return true
	}

	isName := bytes.HasSuffix(before, []byte(`"`)) && bytes.HasPrefix(bytes.TrimLeft(after, spaces+`"`), []byte(":"))
	return isName && slices.Contains(replyMembers, string(t.text))
}

// replyMembers are the names by which a client reads an answer.
var replyMembers = []string{"jsonrpc", "result", "error", "errors", "code", "message", "data"}

func consistsOf(text []byte, alphabet string) bool { return len(bytes.Trim(text, alphabet)) == 0 }

func endsInWord(text []byte) bool {
	return len(text) > 0 && consistsOf(text[len(text)-1:], letters+digits)
}

// urlOrComment finds the parts of a nest's file where a key may have been left.
var urlOrComment = regexp.MustCompile(`(?m)\w+://[^\s"']+|(?:^|\s)(?:--|#).*`)

// maskFile masks keys in a file's URLs and comments. The rest gives the nest its
// meaning, and may well share an address or a name with an endpoint's URL.
func (s *Secrets) maskFile(text string) string {
	if s.isEmpty() {
		return text
	}
	return urlOrComment.ReplaceAllStringFunc(text, func(part string) string {
		return string(s.maskCertain([]byte(part)))
	})
}

// Writer masks what is written to w. Each write must hold whole words.
func (s *Secrets) Writer(w io.Writer) io.Writer { return maskingWriter{secrets: s, next: w} }

type maskingWriter struct {
	secrets *Secrets
	next    io.Writer
}

func (m maskingWriter) Write(p []byte) (int, error) {
	return m.next.Write(m.secrets.Mask(bytes.Clone(p)))
}
