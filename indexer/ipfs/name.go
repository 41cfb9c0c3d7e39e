// Package ipfs fetches documents from gateways, and believes none of them: a
// document is used only once its bytes have been proven against its CID.
//
// A [Gateway] makes one try. It asks for the plain file, which is proof enough if
// adding it in one of the usual ways gives the CID. Otherwise it asks for the
// file's blocks, and checks each against its hash. A [Client] spreads tries over
// several gateways, and gives up on a document at a deadline.
package ipfs

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ipfs/go-cid"
)

// Name is a CID with a path inside it.
type Name struct {
	root cid.Cid
	// parts is the CID as it was written, then the path's segments.
	parts []string
}

const maxNameLength = 4096

var (
	subdomainForm = regexp.MustCompile(`^https?://([^./]+)\.ipfs\.[^/]+(.*)$`)
	prefix        = regexp.MustCompile(`^(ipfs://(ipfs/)?|/ipfs/|https?://[^/]+(/[^/]+)*?/ipfs/)`)
)

// ParseName finds the CID in a reference. The host of a URL is thrown away.
func ParseName(text string) (name Name, ok bool) {
	if i := strings.IndexAny(text, "?#"); i >= 0 {
		text = text[:i]
	}
	if len(text) > maxNameLength {
		return name, false
	}

	// A host such as gateway.ipfs.io has this form too, and no CID in it.
	if m := subdomainForm.FindStringSubmatch(text); m != nil {
		if name, ok := ParseName(m[1] + m[2]); ok {
			return name, true
		}
	}

	path, err := url.PathUnescape(prefix.ReplaceAllString(text, ""))
	if err != nil || !utf8.ValidString(path) {
		return name, false
	}
	return ParsePath(path)
}

// ParsePath reads what Name.String wrote.
func ParsePath(path string) (name Name, ok bool) {
	parts := strings.Split(path, "/")
	root, err := cid.Decode(parts[0])
	parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
	return Name{root: root, parts: parts}, err == nil
}

func (n Name) String() string { return strings.Join(n.parts, "/") }

func (n Name) path() []string { return n.parts[1:] }

func (n Name) urlPath() string {
	text := "/ipfs/" + n.root.String()
	for _, segment := range n.path() {
		text += "/" + url.PathEscape(segment)
	}
	return text
}
