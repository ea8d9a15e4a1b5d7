package change

import (
	"fmt"
	"strconv"
)

// Checksum sums up some rows, in any order. Every database and the warehouse compute it in their own SQL:
//
//   - A row's text is its values in the order of the columns, with the byte 1F between them, and 1E for NULL.
//   - A time is written as 2026-12-01 08:30:00.000000, in UTC if it is an instant.
//   - A floating-point number x is "E:M", where E is floor(ln(abs(x)) * 1.44), and M is x / 2^E * 2^55.
//     That loses no digit, and does not depend on how a server prints such numbers. Zero is "0".
//   - Any other value is the text that the warehouse has for it.
//   - A row's hash is the first 15 hexadecimal digits of the SHA-256 of its text.
//
// Equal checksums show that the rows are equal. Unequal ones prove nothing, since the
// mirror does not hold every value as its source writes it. The rows themselves then decide.
type Checksum struct {
	Rows int64
	// Sum is that of the rows' hashes, modulo ChecksumModulus.
	Sum int64
}

// ChecksumModulus keeps the sum of two checksums within 63 bits.
const ChecksumModulus = 1 << 62

// Add returns the checksum of the rows of both.
func (c Checksum) Add(other Checksum) Checksum {
	return Checksum{Rows: c.Rows + other.Rows, Sum: (c.Sum + other.Sum) % ChecksumModulus}
}

// ParseChecksum reads the two figures as a server gives them.
func ParseChecksum(rows, sum string) (c Checksum, err error) {
	if c.Rows, err = strconv.ParseInt(rows, 10, 64); err != nil {
		return c, fmt.Errorf("the count of rows: %w", err)
	}
	c.Sum, err = strconv.ParseInt(sum, 10, 64)
	return c, err
}
