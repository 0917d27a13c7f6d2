package bcp

import (
	"strings"
	"testing"
)

// BenchmarkUTF16 encodes about 500 bytes of JSON, as each row of a collection has.
func BenchmarkUTF16(b *testing.B) {
	for name, words := range map[string]string{"ASCII": "some plain words", "Accents": "un peu de café ", "Japanese": "日本語の文 "} {
		b.Run(name, func(b *testing.B) {
			text := `{"text":"` + strings.Repeat(words, 30) + `"}`
			var file []byte
			b.ReportAllocs()
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				file = appendUTF16(file[:0], text)
			}
		})
	}
}
