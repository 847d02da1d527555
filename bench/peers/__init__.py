"""The programs that Onceward is compared with. None of them is a dependency."""
