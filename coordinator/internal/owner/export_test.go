package owner

// QueueCount is how many queues the owner keeps in memory.
func (o *Owner) QueueCount() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.queues)
}
