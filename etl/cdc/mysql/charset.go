package mysql

import (
	"context"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"

	"healthctl/internal/mysqldb"
)

// The binlog has text in its column's character set, and a query has it as the server converts that to UTF-8.
// The server's tables differ from the standard ones in gb2312, sjis and others. So the server is asked
// for each character that the binlog has, once, and a copy and the binlog give the same text.

// decodeFunc converts text to UTF-8.
type decodeFunc func(text string) (string, error)

// charsets finds the decoders for the collations that the binlog names.
type charsets struct {
	ctx    context.Context
	server *Server
	byID   map[uint64]decodeFunc
}

// unicodeEncodings are the forms of Unicode, which need no table.
var unicodeEncodings = map[string]encoding.Encoding{
	"ucs2":    unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"utf16":   unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
	"utf16le": unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"utf32":   utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM),
}

// decoder returns the decoder for the text of a collation. It is nil for UTF-8, and for bytes.
func (c *charsets) decoder(collation uint64) (decodeFunc, error) {
	if decode, known := c.byID[collation]; known {
		return decode, nil
	}
	name, err := c.nameOf(collation)
	if err != nil {
		return nil, err
	}
	var decode decodeFunc
	switch {
	case name == "binary" || strings.HasPrefix(name, "utf8"):
	case unicodeEncodings[name] != nil:
		decode = unicodeEncodings[name].NewDecoder().String
	default:
		decode = (&serverCharset{charsets: c, name: name, known: map[string]string{}}).decode
	}
	c.byID[collation] = decode
	return decode, nil
}

func (c *charsets) nameOf(collation uint64) (string, error) {
	// MariaDB lists its newer collations only in the second table.
	for _, table := range []string{"collations", "collation_character_set_applicability"} {
		query := "SELECT character_set_name FROM information_schema." + table + " WHERE id = ?"
		rows, err := c.server.query(c.ctx, query, collation)
		if err != nil {
			return "", err
		}
		if len(rows) > 0 {
			return rows[0][0], nil
		}
	}
	return "", fmt.Errorf("the binlog names the collation %d, which the server does not list", collation)
}

// serverCharset is a character set that is decoded with the server's help.
type serverCharset struct {
	*charsets
	name string
	// known gives the UTF-8 of each character that the server has been asked for.
	known map[string]string
}

func (c *serverCharset) decode(text string) (string, error) {
	var out strings.Builder
	// Only swe7 has other letters in the places of ASCII's.
	extendsASCII := c.name != "swe7"
	for len(text) > 0 {
		if text[0] < utf8.RuneSelf && extendsASCII {
			out.WriteByte(text[0])
			text = text[1:]
			continue
		}
		length := min(c.firstLength(text), len(text))
		character, err := c.convert(text[:length])
		if err != nil {
			return "", err
		}
		out.WriteString(character)
		text = text[length:]
	}
	return out.String(), nil
}

// firstLength returns how many bytes the first character has, which is not in ASCII.
func (c *serverCharset) firstLength(text string) int {
	switch c.name {
	case "gbk", "gb2312", "big5", "euckr":
		return 2
	case "gb18030":
		if len(text) > 1 && '0' <= text[1] && text[1] <= '9' {
			return 4
		}
		return 2
	case "sjis", "cp932":
		if isKatakana := 0xA1 <= text[0] && text[0] <= 0xDF; isKatakana {
			return 1
		}
		return 2
	case "ujis", "eucjpms":
		if isSupplement := text[0] == 0x8F; isSupplement {
			return 3
		}
		return 2
	default:
		return 1
	}
}

func (c *serverCharset) convert(character string) (string, error) {
	if converted, known := c.known[character]; known {
		return converted, nil
	}
	query := fmt.Sprintf("SELECT CONVERT(CONVERT(x'%x' USING %s) USING utf8mb4)", character, mysqldb.Name(c.name))
	rows, err := c.server.query(c.ctx, query)
	if err != nil {
		return "", fmt.Errorf("convert text from %s: %w", c.name, err)
	}
	c.known[strings.Clone(character)] = rows[0][0]
	return rows[0][0], nil
}
