package reference

import (
	"net/url"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/ipfs/go-cid"
)

const maxReferenceLength = 4096

// padding is separators, control characters and format characters at either end.
var padding = regexp.MustCompile(`^[\pZ\p{Cc}\p{Cf}]+|[\pZ\p{Cc}\p{Cf}]+$`)

func (r rules) trim(reference string) string {
	if r.original() {
		return reference
	}
	return padding.ReplaceAllString(reference, "")
}

// documentName turns a reference into its CID as written and its decoded path.
func (r rules) documentName(reference string) (string, bool) {
	reference = r.trim(reference)
	if end := strings.IndexAny(reference, "?#"); end >= 0 {
		reference = reference[:end]
	}
	if len(reference) > maxReferenceLength {
		return "", false
	}

	plain, err := url.PathUnescape(r.withoutGateway(reference))
	root, _, _ := strings.Cut(plain, "/")
	if err != nil || !utf8.ValidString(plain) || !isCID(root) {
		return "", false
	}

	segments := strings.FieldsFunc(plain, func(c rune) bool { return c == '/' })
	return strings.Join(segments, "/"), true
}

// withoutGateway leaves the CID and its path.
func (r rules) withoutGateway(reference string) string {
	scheme, rest, _ := strings.Cut(reference, "://")
	if !r.original() {
		scheme = strings.ToLower(scheme)
	}

	switch scheme {
	case "ipfs":
		return strings.TrimPrefix(rest, "ipfs/")

	case "http", "https":
		host, path, _ := strings.Cut(rest, "/")
		label, domain, _ := strings.Cut(host, ".")
		if strings.HasPrefix(domain, "ipfs.") && isCID(label) {
			return label + "/" + path
		}

		gateway, named, _ := strings.Cut(rest, "/ipfs/")
		if host == "" || strings.Contains(gateway+"/", "//") {
			return ""
		}
		return named
	}
	return strings.TrimPrefix(reference, "/ipfs/")
}

func isCID(written string) bool {
	_, err := cid.Decode(written)
	return err == nil
}
