package reference

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const defaultMaxBytes = 16 << 20

func (e *ipfsEntry) addFor(b *blockRows, origin Row, originShape shape) error {
	name, ok := e.nameIn(origin, originShape)
	if !ok {
		return nil
	}
	content, err := b.source.Document(name, cmp.Or(e.MaxBytes, defaultMaxBytes))
	status, err := documentStatus(content, err)
	if err != nil {
		return fmt.Errorf("document %s: %w", name, err)
	}
	row := b.positionOf(origin, originShape.position)
	row["cid"] = &name
	if status == "stored" && e.Rows != nil {
		elements, fits := e.Rows.elements(content, originShape.position)
		if !fits {
			status = "malformed"
		}
		for _, element := range elements {
			maps.Copy(element, row)
			b.add(e.Rows.Table, element)
		}
	}
	row["status"], row["verified"], row["content"] = &status, new(strconv.FormatBool(status != "unresolved")), nil
	if status == "stored" && e.keepsContent() {
		row["content"] = new(string(content))
	}
	b.add(e.Name, row)
	return nil
}

func (e *ipfsEntry) keepsContent() bool {
	return e.Rows == nil || e.Rows.KeepContent == nil || *e.Rows.KeepContent
}

func documentStatus(content []byte, err error) (string, error) {
	switch {
	case errors.Is(err, ErrUnresolved):
		return "unresolved", nil
	case errors.Is(err, ErrTooLarge):
		return "too_large", nil
	case errors.Is(err, ErrNotAFile):
		return "malformed", nil
	case err != nil:
		return "", err
	case len(content) == 0:
		return "empty", nil
	case !utf8.Valid(content):
		return "malformed", nil
	}
	return "stored", nil
}

// nameIn gives the document that a source row names, if the row counts.
func (e *ipfsEntry) nameIn(origin Row, originShape shape) (string, bool) {
	value := origin[e.CIDColumn]
	if value == nil || originShape.isRevertedCall(origin) || !e.allowsSender(origin["tx_from"]) {
		return "", false
	}
	reference := *value
	if slices.Contains(originShape.bytesColumns, e.CIDColumn) {
		data, err := hexBytes(reference)
		if err != nil || !utf8.Valid(data) {
			return "", false
		}
		reference = string(data)
	}
	if e.CIDJSONPath != "" || len(e.JSONMatch) > 0 {
		reference = e.referenceInJSON(reference)
	}
	return documentName(reference)
}

func (e *ipfsEntry) allowsSender(from *string) bool {
	return len(e.Senders) == 0 ||
		slices.ContainsFunc(e.Senders, func(sender string) bool { return from != nil && strings.EqualFold(sender, *from) })
}

// referenceInJSON is empty unless the object passes json_match and has a string under cid_json_path.
func (e *ipfsEntry) referenceInJSON(written string) string {
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(written), &object) != nil {
		return ""
	}
	for key, want := range e.JSONMatch {
		if got, isString := unquoted(object[key]); !isString || got != want {
			return ""
		}
	}
	if reference, isString := unquoted(object[e.CIDJSONPath]); isString {
		return reference
	}
	return ""
}
