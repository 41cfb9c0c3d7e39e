package snapshot

import (
	"fmt"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// settleTime is longer than a tick of a file system's clock. A second change
// within one tick would leave a file's times as they were.
const settleTime = 100 * time.Millisecond

// stamp tells, without reading a file, that it has not changed. It rests on the
// time of the inode's last change, which no program can set.
type stamp struct {
	// text is empty if the file is missing, or the file system gives no such time.
	text string
	// settled says that any further change will give another text, so this one may be remembered.
	settled bool
}

func stampOf(files vfs.FS, path string) stamp {
	info, err := files.Stat(path)
	if err != nil {
		return stamp{}
	}
	stat, isReal := info.Sys().(*syscall.Stat_t)
	if !isReal {
		return stamp{}
	}

	return stamp{
		text:    fmt.Sprint(stat.Ino, stat.Size, stat.Ctim.Nano()),
		settled: time.Since(time.Unix(stat.Ctim.Unix())) > settleTime,
	}
}

// matches reports whether the file is as it was when its stamp had the remembered text.
func (s stamp) matches(remembered string) bool { return s.text != "" && s.text == remembered }
