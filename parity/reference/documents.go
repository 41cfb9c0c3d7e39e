package reference

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"unicode/utf8"
)

const defaultMaxBytes = 16 << 20

// documents makes the rows of an [[ipfs]] entry.
type documents struct {
	entry ipfsEntry
	rules rules
}

func (d documents) place(position []string) (map[string]shape, error) {
	made := map[string]shape{d.entry.Name: {position: position}}
	if d.entry.Rows != nil {
		made[d.entry.Rows.Table] = shape{position: position}
	}
	return made, nil
}

func (d documents) addFor(b *blockRows, origin Row, originShape shape) error {
	name, ok := d.nameIn(origin, originShape)
	if !ok {
		return nil
	}

	content, err := b.source.Document(name, cmp.Or(d.entry.MaxBytes, defaultMaxBytes))
	status, err := documentStatus(content, err)
	if err != nil {
		return fmt.Errorf("document %s: %w", name, err)
	}

	row := positionOf(origin, originShape.position)
	row["cid"] = &name
	typed := d.entry.Rows
	if status == "stored" && typed != nil {
		elements, fits := typed.elements(content, originShape.position)
		if !fits {
			status = "malformed"
		}
		for _, element := range elements {
			maps.Copy(element, row)
			b.add(typed.Table, element)
		}
	}

	row["status"] = &status
	row["verified"] = new(strconv.FormatBool(status != "unresolved"))
	row["content"] = nil
	keepsContent := typed == nil || typed.KeepContent == nil || *typed.KeepContent
	if status == "stored" && keepsContent {
		row["content"] = new(string(content))
	}
	b.add(d.entry.Name, row)
	return nil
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
func (d documents) nameIn(origin Row, originShape shape) (string, bool) {
	value := origin[d.entry.CIDColumn]
	if value == nil || originShape.isRevertedCall(origin) || !d.allowsSender(origin["tx_from"]) {
		return "", false
	}

	reference := *value
	if slices.Contains(originShape.bytesColumns, d.entry.CIDColumn) {
		data, err := hexBytes(reference)
		if err != nil {
			return "", false
		}
		reference = string(data)
	}

	if d.entry.CIDJSONPath != "" {
		reference = d.referenceInJSON(d.rules.trim(reference))
	}
	return d.rules.documentName(reference)
}

func (d documents) allowsSender(from *string) bool {
	senders := d.entry.Senders
	return len(senders) == 0 || from != nil && slices.ContainsFunc(senders, func(sender string) bool { return plainAddress(sender) == *from })
}

// referenceInJSON is empty unless the object passes json_match and has a string under cid_json_path.
func (d documents) referenceInJSON(written string) string {
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(written), &object) != nil {
		return ""
	}

	for key, want := range d.entry.JSONMatch {
		got, isString := unquoted(object[key])
		if !isString || got != want {
			return ""
		}
	}

	reference, isString := unquoted(object[d.entry.CIDJSONPath])
	if !isString {
		return ""
	}
	return reference
}
