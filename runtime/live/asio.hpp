#pragma once

// Boost 1.74's Asio uses <utility> without including it.
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

namespace understudy {

namespace asio = boost::asio;
using Tcp = asio::ip::tcp;

}  // namespace understudy
