package bsondoc

import (
	"slices"
	"strings"
	"unicode/utf8"
)

const upperHex = "0123456789ABCDEF"

// appendText appends s as a JSON string, or in the $text form if a JSON column could not hold it.
func appendText(dst []byte, s string) []byte {
	if out, ok := appendQuoted(dst, s); ok {
		return out
	}
	dst, _ = appendQuoted(append(dst, `{"$text":`...), escape(s))
	return append(dst, '}')
}

// appendFieldName appends the JSON key for a field, and returns its size without quoting.
func appendFieldName(dst []byte, name string, typ byte) (out []byte, size int) {
	if name == "" || name[0] != '$' || !isReserved(name, typ) {
		if out, ok := appendQuoted(dst, name); ok {
			return out, len(name)
		}
	}
	name = "$text:" + escape(name)
	dst, _ = appendQuoted(dst, name)
	return dst, len(name)
}

// isReserved reports whether a reader would take the field for the mark of a type.
func isReserved(name string, typ byte) bool {
	switch name {
	case "$binary", "$code", "$date", "$dbPointer", "$maxKey", "$minKey", "$numberDecimal", "$numberDouble",
		"$numberInt", "$numberLong", "$oid", "$regularExpression", "$scope", "$symbol", "$timestamp",
		"$undefined", "$uuid":
		return true
	case "$regex":
		return typ == String
	}
	return strings.HasPrefix(name, "$text") || strings.HasPrefix(name, "$bson")
}

// appendQuoted appends s as a JSON string. It fails on NUL and on invalid UTF-8.
func appendQuoted(dst []byte, s string) (out []byte, ok bool) {
	dst = append(dst, '"')
	copied, ascii := 0, true
	for i := 0; i < len(s); i++ {
		if i+8 <= len(s) && isPlainASCII(uint64At(s[i:])) {
			i += 7
			continue
		}
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' {
			ascii = ascii && c < utf8.RuneSelf
			continue
		}
		if cap(dst)-len(dst) < i-copied+longestEscape { // growing step by step would leave several times as much garbage
			dst = slices.Grow(dst, quotedSize(s[copied:]))
		}
		dst = append(dst, s[copied:i]...)
		copied = i + 1
		switch c {
		case 0:
			return nil, false
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', upperHex[c>>4], upperHex[c&0xF])
		}
	}
	return append(append(dst, s[copied:]...), '"'), ascii || utf8.ValidString(s)
}

const longestEscape = len(`\u0001`)

// quotedSize returns room for s with its escapes, and for a little after it.
func quotedSize(s string) int {
	size := len(s) + 64
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"', c == '\\', c == '\n', c == '\r', c == '\t':
			size++
		case c < ' ':
			size += longestEscape - 1
		}
	}
	return size
}

// isPlainASCII reports whether none of eight bytes is a control, a quote, a backslash or above 127.
func isPlainASCII(x uint64) bool {
	const ones, highs = 0x0101010101010101, 0x8080808080808080
	return (x|(x-' '*ones)|((x^'"'*ones)-ones)|((x^'\\'*ones)-ones))&highs == 0
}

// escape replaces %, NUL and each byte that is not valid UTF-8 with %XX.
func escape(s string) string {
	var b strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == '%' || r == 0 || r == utf8.RuneError && size == 1 {
			b.Write([]byte{'%', upperHex[s[0]>>4], upperHex[s[0]&0xF]})
		} else {
			b.WriteString(s[:size])
		}
		s = s[size:]
	}
	return b.String()
}

func cutRegex(data string) (pattern, options string) {
	pattern, options, _ = strings.Cut(data[:len(data)-1], "\x00")
	return pattern, options
}
