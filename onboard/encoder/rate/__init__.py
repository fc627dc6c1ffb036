"""Rate control: the quantiser step that meets a size or an error."""
