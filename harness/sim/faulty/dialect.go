package faulty

import (
	"bytes"
	"strings"

	"github.com/go-faster/jx"
)

var (
	zeroTopic = quotedHex("00", 32)
	zeroBloom = quotedHex("00", 256)
	fullBloom = quotedHex("ff", 256)
)

func quotedHex(pair string, length int) []byte {
	return []byte(`"0x` + strings.Repeat(pair, length) + `"`)
}

// respell rewrites a result in the provider's dialect.
func (p *Provider) respell(r *reply) error {
	hasDialect := p.NoTimestamps || p.Blooms != TrueBlooms || p.ShortZeroTopics || p.XDCAddresses || p.ZeroForNoInput
	if !hasDialect || r.failure != nil {
		return nil
	}

	s := speller{limits: p.Limits, used: map[Fault]bool{}}
	s.out.Grow(len(r.result))
	if err := s.copyValue(jx.DecodeBytes(r.result), ""); err != nil {
		return err
	}

	r.result = s.out.Bytes()
	for fault := range s.used {
		p.count(fault)
	}
	return nil
}

// speller copies JSON, and changes the fields that a dialect writes otherwise.
type speller struct {
	limits Limits
	out    jx.Encoder
	used   map[Fault]bool
}

// copyValue copies the next value. key is that of the field that it is, or that it is listed in.
func (s *speller) copyValue(d *jx.Decoder, key string) error {
	switch d.Next() {
	case jx.Array:
		s.out.ArrStart()
		defer s.out.ArrEnd()
		return d.Arr(func(d *jx.Decoder) error { return s.copyValue(d, key) })
	case jx.Object:
		s.out.ObjStart()
		defer s.out.ObjEnd()
		return d.Obj(s.copyField)
	}

	value, err := d.Raw()
	s.out.Raw(s.spell(key, value))
	return err
}

func (s *speller) copyField(d *jx.Decoder, key string) error {
	if key == "blockTimestamp" && s.limits.NoTimestamps || key == "logsBloom" && s.limits.Blooms == NoBlooms {
		return d.Skip()
	}
	s.out.FieldStart(key)
	return s.copyValue(d, key)
}

func (s *speller) spell(key string, value []byte) []byte {
	switch key {
	case "logsBloom":
		if s.limits.Blooms == ZeroBlooms {
			return zeroBloom
		}
		if s.limits.Blooms == FullBlooms {
			return fullBloom
		}
	case "topics":
		if s.limits.ShortZeroTopics && bytes.Equal(value, zeroTopic) {
			s.used[FiredShortZeroTopics] = true
			return []byte(`"0x"`)
		}
	case "input":
		if s.limits.ZeroForNoInput && string(value) == `"0x"` {
			s.used[FiredZeroForNoInput] = true
			return []byte(`"0x0"`)
		}
	case "address", "miner", "from", "to", "contractAddress":
		if s.limits.XDCAddresses {
			s.used[FiredXDCAddresses] = true
			return bytes.Replace(value, []byte(`"0x`), []byte(`"xdc`), 1)
		}
	}
	return value
}
