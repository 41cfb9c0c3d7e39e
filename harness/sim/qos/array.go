package qos

import "strconv"

// array writes a JSON array of flat objects whose texts need no escaping.
type array struct{ bytes []byte }

func (a *array) nextObject() {
	if len(a.bytes) == 0 {
		a.bytes = append(a.bytes, "[{"...)
	} else {
		a.bytes = append(a.bytes, "},{"...)
	}
}

func (a *array) close() []byte {
	if len(a.bytes) == 0 {
		return []byte("[]")
	}
	return append(a.bytes, "}]"...)
}

func (a *array) key(name string) {
	if a.bytes[len(a.bytes)-1] != '{' {
		a.bytes = append(a.bytes, ',')
	}
	a.quote(name)
	a.bytes = append(a.bytes, ':')
}

func (a *array) quote(text string) {
	a.bytes = append(a.bytes, '"')
	a.bytes = append(a.bytes, text...)
	a.bytes = append(a.bytes, '"')
}

func (a *array) text(key, value string) {
	a.key(key)
	a.quote(value)
}

func (a *array) integer(key string, value uint64) {
	a.key(key)
	a.bytes = strconv.AppendUint(a.bytes, value, 10)
}

// float writes very small and very large values with an exponent. Its number of
// digits gives documents the size of the real ones.
func (a *array) float(key string, value float64) {
	a.key(key)
	a.bytes = strconv.AppendFloat(a.bytes, value, 'g', 8, 64)
}

func (a *array) null(key string) {
	a.key(key)
	a.bytes = append(a.bytes, "null"...)
}
