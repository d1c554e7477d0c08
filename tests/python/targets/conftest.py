import devices
import pytest


@pytest.fixture(params=[devices.OPENCL, devices.WEBGPU], ids=["opencl", "webgpu"])
def target(request):
    devices.require(request.param)
    return request.param


@pytest.fixture
def opencl():
    devices.require(devices.OPENCL)
    return devices.OPENCL
