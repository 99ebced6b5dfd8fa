package files

// ExamineAlone keeps the source from forming groups of files.
func (s *Source) ExamineAlone() { s.mostBatchFiles = 1 }
