package reference

import (
	"net/url"
	"strings"

	"github.com/ipfs/go-cid"
)

// documentName turns a reference into its CID as written and its decoded path.
func documentName(reference string) (string, bool) {
	if end := strings.IndexAny(reference, "?#"); end >= 0 {
		reference = reference[:end]
	}
	root, path, _ := strings.Cut(withoutGateway(reference), "/")
	if !isCID(root) {
		return "", false
	}
	segments := []string{root}
	for segment := range strings.SplitSeq(path, "/") {
		plain, err := url.PathUnescape(segment)
		if err != nil {
			return "", false
		}
		if plain != "" {
			segments = append(segments, plain)
		}
	}
	return strings.Join(segments, "/"), true
}

// withoutGateway leaves the CID and its path.
func withoutGateway(reference string) string {
	scheme, rest, _ := strings.Cut(reference, "://")
	switch strings.ToLower(scheme) {
	case "ipfs":
		return strings.TrimPrefix(rest, "ipfs/")
	case "http", "https":
		host, path, _ := strings.Cut(rest, "/")
		if label, domain, _ := strings.Cut(host, "."); strings.HasPrefix(domain, "ipfs.") && isCID(label) {
			return label + "/" + path
		}
		_, named, _ := strings.Cut("/"+path, "/ipfs/")
		return named
	}
	return strings.TrimPrefix(reference, "/ipfs/")
}

func isCID(written string) bool {
	_, err := cid.Decode(written)
	return err == nil
}
