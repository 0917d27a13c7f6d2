package bcp

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"pgregory.net/rapid"

	"github.com/towline-db/towline/internal/model"
)

func TestUTF16IsTheStandardLibrarys(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.OneOf(rapid.String(), rapid.StringMatching(`[[:ascii:]]{0,40}`))).Draw(t, "parts"), "")
		want, err := binary.Append([]byte("before"), little, utf16.Encode([]rune(text)))
		if got := appendUTF16([]byte("before"), text); err != nil || !slices.Equal(got, want) {
			t.Errorf("got %x, want %x (%v)", got, want, err)
		}
	})
}

func TestTimesAreWrittenInTheirForms(t *testing.T) {
	first, last := time.Date(1, 1, 2, 0, 0, 0, 0, time.UTC), time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)
	rapid.Check(t, func(t *rapid.T) {
		at := time.Unix(rapid.Int64Range(first.Unix(), last.Unix()).Draw(t, "seconds"), rapid.Int64Range(0, 1e9-1).Draw(t, "nanoseconds")).UTC()
		local := at.In(time.FixedZone("", 60*rapid.IntRange(-840, 840).Draw(t, "offset")))
		if got, want := string(appendZoned(appendTime(nil, at), model.ZonedValue(local))), at.Format(timeForm)+local.Format(zonedForm); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}
