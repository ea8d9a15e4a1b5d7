package tables

import (
	"fmt"
	"slices"
	"strings"

	"healthctl/internal/engine"
	"healthctl/internal/naming"
)

// OptOut is the attribute of users that keeps every message from them.
const OptOut = naming.OptOut

// plainNo lists the values of OptOut that allow messages. Any other value means that the user opted out.
var plainNo = []string{"false", "f", "no", "n", "off", "0", "0.0", "否", ""}

// IsOptedOut reports whether a value of OptOut forbids messages.
func IsOptedOut(value string) bool { return !slices.Contains(plainNo, strings.ToLower(value)) }

// OptedOutSQL is IsOptedOut for an SQL expression. NULL allows messages.
func OptedOutSQL(value string) string {
	return fmt.Sprintf("coalesce(lower(%s) NOT IN (%s), false)", value, engine.List(plainNo, engine.Text))
}
