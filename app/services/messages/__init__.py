"""Messages: each is a stream with a task, which lasts until an execution takes it or it expires.

Its task wakes the oldest waiter, which takes that waiter off the list. So a burst of messages wakes as many waiters and
no more, and one that then finds nothing joins the list again.
"""
