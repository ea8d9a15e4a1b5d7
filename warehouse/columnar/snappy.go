package columnar

import (
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"
)

// quickSnappy writes Snappy at its usual level. The Parquet library's own codec searches harder,
// which took a tenth of a load's time.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(dst, src []byte) []byte { return s2.EncodeSnappy(dst, src) }

func (q quickSnappy) EncodeLevel(dst, src []byte, _ int) []byte { return q.Encode(dst, src) }

func init() {
	usual, err := compress.GetCodec(compress.Codecs.Snappy)
	if err != nil {
		panic(err) // the library registers it before this package starts
	}
	compress.RegisterCodec(compress.Codecs.Snappy, quickSnappy{usual})
}
