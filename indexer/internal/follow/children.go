package follow

// saveChildrenEvery is how many final blocks a restart may have to search for children again.
const saveChildrenEvery = 10_000

// discoverBelow finds the children that are announced below a block.
func (f *follower) discoverBelow(next uint64) error {
	if !f.dataset.Children.Any() || f.discovered >= next {
		return nil
	}

	f.forgetChildren(f.discovered) // A try that failed may have left some.
	if err := f.fetcher.Discover(f.discovered, next-1); err != nil {
		return err
	}
	f.discovered = next
	return nil
}

// discoverFinal is discoverBelow for final blocks, whose children are stored at once.
func (f *follower) discoverFinal(next uint64) error {
	if !f.dataset.Children.Any() || f.discovered >= next {
		return nil
	}
	if err := f.discoverBelow(next); err != nil {
		return err
	}

	return f.write(func() error {
		if err := f.world.Journal.Sync(f.unfinal); err != nil {
			return err
		}
		return f.dataset.Children.Save(next)
	})
}

func (f *follower) forgetChildren(from uint64) {
	f.dataset.Children.Forget(from)
	f.discovered = min(f.discovered, from)
}

// saveChildren stores the children of final blocks, if that spares a restart the search of at least minBlocks blocks.
func (f *follower) saveChildren(minBlocks uint64) error {
	children := f.dataset.Children
	next := min(f.discovered, f.dataset.HotUnfinal())
	if !children.Any() || next < children.Searched+minBlocks {
		return nil
	}
	return children.Save(next)
}
