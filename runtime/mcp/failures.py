"""How talking to a server can fail, in terms that need no SDK."""


class ServerFailed(Exception):
    """The text says why, with the server's secrets taken out."""


class SignInNeeded(ServerFailed):
    """The server wants a token, or one with more rights."""


class SessionExpired(ServerFailed):
    """A remote server has forgotten us. It did not carry out the request."""
