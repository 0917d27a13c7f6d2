package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadWithSecret(t *testing.T, secret string) (*Pipeline, error) {
	folder := t.TempDir()
	for name, text := range map[string]string{"pw": secret, "user": "app\n",
		"p.yaml": "source: ${TOWLINE_UNSET}\ntarget: postgres://${file:" + filepath.Join(folder, "user") + "}:${file:pw}@db/shop\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return LoadTarget(filepath.Join(folder, "p.yaml"))
}

func TestASecretIsTheSameHoweverItsFileWasSaved(t *testing.T) {
	for _, saved := range []string{"p@ é", "p@ é\n", "p@ é\r\n", "\ufeffp@ é\r\n\r\n", "\xff\xfep\x00@\x00 \x00\xe9\x00\r\x00\n\x00"} {
		if p, err := loadWithSecret(t, saved); err != nil || p.Target != "postgres://app:p%40%20%C3%A9@db/shop" {
			t.Errorf("%q gave %+v, %v", saved, p, err)
		}
	}
}

func TestAFileThatIsNoSecretIsRefusedWithoutShowingIt(t *testing.T) {
	for saved, want := range map[string]string{"\n": "is empty", "hunter2\nhunter3": "several lines", strings.Repeat("hunter2", 10_000): "over 64 KiB"} {
		if _, err := loadWithSecret(t, saved); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "line 2") || strings.Contains(err.Error(), "hunter") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAVariableInAnOptionStaysOneValue(t *testing.T) {
	values := map[string]string{"PW": "a&b#c+d%41 e", "BASE": "postgres://db/shop?user=app", "MORE": "a=1&b=2", "ENCODED": "-c%20a%3Db", "ODD": "R&D+5%"}
	env := func(name string) (string, bool) { return values[name], true }
	const password = "a%26b%23c%2Bd%2541%20e"
	for written, want := range map[string]string{
		"postgres://db/shop?password=${PW}&${MORE}": "postgres://db/shop?password=" + password + "&a=1&b=2",
		"${BASE}&sslpassword=x${PW}":                "postgres://db/shop?user=app&sslpassword=x" + password,
		"oracle://u:${PW}@db/x?WALLET PASS=${PW}":   "oracle://u:" + password + "@db/x?WALLET PASS=" + password,
		"sqlserver://db?database=${ODD}":            "sqlserver://db?database=R%26D%2B5%25",
		"postgres://db/shop?options=${ENCODED}":     "postgres://db/shop?options=-c%20a%3Db",
		"postgres://db/shop?${MORE}":                "postgres://db/shop?a=1&b=2",
	} {
		if p, err := Parse("p.yaml", []byte("target: "+written), env); err != nil || p.Target != want {
			t.Errorf("%s gave %+v, %v; want %s", written, p, err, want)
		}
	}
	if p, err := Parse("p.yaml", []byte("include: x?a=${MORE}"), env); err != nil || !p.Takes("", "a=a=1&b=2") {
		t.Errorf("a pattern was taken for an address: %+v, %v", p, err)
	}
}
