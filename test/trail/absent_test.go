package trail_test

import (
	"fmt"
	"testing"

	"github.com/towline-db/towline/test/testdb"
)

func TestCatchingUpNeedsEveryTableThatIsNamed(t *testing.T) {
	source, target, folder := shop(t), testdb.SQLite(t), t.TempDir()
	declared := file(t, fmt.Sprintf("source: %s\ntarget: %s\ntables: {items: , ledger: }", source.url, target))
	expect(t, 2, `has no table "ledger"`, "sync", "-f", declared, caughtUp)
	succeed(t, "plan", "-f", declared)
	const named, refusal = "--tables=items,public.ledger", `has no table that matches "public.ledger"`
	expect(t, 2, refusal, "capture", source.url, folder, named, caughtUp)
	expect(t, 0, "once it is created", "capture", source.url, folder, "--tables=items,ledger_.*", caughtUp)
	expect(t, 2, refusal, "apply", folder, target, named, caughtUp)
}
