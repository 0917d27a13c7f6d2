package trail_test

import (
	"testing"

	"github.com/towline-db/towline/test/testdb"
	"github.com/towline-db/towline/test/towline"
)

func TestVerifyDoesNotWaitForALoadThatCaptureLeft(t *testing.T) {
	source, folder := shop(t), t.TempDir()
	target := connect(t, testdb.Postgres(t))
	capture := towline.Start(t, "capture", source.url, folder, "--rate=1")
	towline.Start(t, "apply", folder, target.url)
	eventually(t, func() error { _, err := target.Exec("SELECT FROM items"); return err })
	capture.Kill()
	expect(t, 1, "capture stopped in a load", "verify", source.url, target.url, "--trail", folder)
}

func TestVerifyDoesNotWaitForATableThatWillNotCome(t *testing.T) {
	source, target, folder := shop(t), testdb.Postgres(t), t.TempDir()
	source.do("CREATE TABLE skipped (id int PRIMARY KEY); CREATE TABLE uncaptured (id int PRIMARY KEY)")
	succeed(t, "capture", source.url, folder, "--tables=items,skipped", caughtUp)
	towline.Start(t, "apply", folder, target, "--tables=items,uncaptured.*").WaitLog(t, "caught up")
	expect(t, 1, "does not take public.skipped", "verify", source.url, target, "--trail", folder, "--tables=items,skipped")
	expect(t, 1, "has not brought public.uncaptured", "verify", source.url, target, "--trail", folder, "--tables=items,uncaptured")
}
