"""The Agent Client Protocol, through which editors use Byway."""
