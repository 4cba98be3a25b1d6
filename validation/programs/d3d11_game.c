// A Direct3D 11 program that ends as many games do: it returns from main with its device alive.
//
// Game.exe FRAMES PAUSE_MS [STALL_FRAME]
//
// Each frame has a clear, one large draw, eight small ones and a present. In the stall's frame the
// pause is far longer. The program waits for its last frame before it returns.

#define COBJMACROS
#define INITGUID
#include <d3d11.h>
#include <d3dcompiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 256, SMALL_DRAWS = 8, STALL_MS = 500 };

// Wine 8's compiler has no conditionals, so polynomials give the triangle's corners.
static const char SHADERS[] =
    "float4 corner(uint id : SV_VertexID) : SV_Position {"
    "  float n = id;"
    "  return float4(2.0 * n * (n - 1.0) - 1.0, 4.0 * n * (2.0 - n) - 1.0, 0.0, 1.0);"
    "}"
    "float4 sky(float4 at : SV_Position) : SV_Target { return at * at * 0.00001; }"
    "float4 sprite() : SV_Target { return float4(1.0, 0.5, 0.0, 1.0); }";

static void check(HRESULT result, const char *action) {
    if (FAILED(result)) {
        printf("cannot %s: %#lx\n", action, (unsigned long)result);
        exit(3);
    }
}

static ID3DBlob *compile(const char *entry_point, const char *profile) {
    ID3DBlob *code = NULL;
    check(D3DCompile(SHADERS, strlen(SHADERS), NULL, NULL, NULL, entry_point, profile, 0, 0, &code,
                     NULL),
          entry_point);
    return code;
}

static ID3D11PixelShader *pixel_shader(ID3D11Device *device, const char *entry_point) {
    ID3DBlob *code = compile(entry_point, "ps_4_0");
    ID3D11PixelShader *shader = NULL;
    check(ID3D11Device_CreatePixelShader(device, ID3D10Blob_GetBufferPointer(code),
                                         ID3D10Blob_GetBufferSize(code), NULL, &shader),
          "make a pixel shader");
    return shader;
}

static void bind_vertex_shader(ID3D11Device *device, ID3D11DeviceContext *context) {
    ID3DBlob *code = compile("corner", "vs_4_0");
    ID3D11VertexShader *shader = NULL;
    check(ID3D11Device_CreateVertexShader(device, ID3D10Blob_GetBufferPointer(code),
                                          ID3D10Blob_GetBufferSize(code), NULL, &shader),
          "make a vertex shader");
    ID3D11DeviceContext_VSSetShader(context, shader, NULL, 0);
    ID3D11DeviceContext_IASetPrimitiveTopology(context, D3D11_PRIMITIVE_TOPOLOGY_TRIANGLELIST);
}

static ID3D11RenderTargetView *back_buffer(ID3D11Device *device, IDXGISwapChain *swapchain) {
    ID3D11Resource *texture = NULL;
    ID3D11RenderTargetView *view = NULL;
    check(IDXGISwapChain_GetBuffer(swapchain, 0, &IID_ID3D11Resource, (void **)&texture),
          "get the back buffer");
    check(ID3D11Device_CreateRenderTargetView(device, texture, NULL, &view), "make its view");
    return view;
}

static void draw(ID3D11DeviceContext *context, ID3D11PixelShader *shader, float left, float side) {
    D3D11_VIEWPORT viewport = {.TopLeftX = left, .Width = side, .Height = side, .MaxDepth = 1};
    ID3D11DeviceContext_RSSetViewports(context, 1, &viewport);
    ID3D11DeviceContext_PSSetShader(context, shader, NULL, 0);
    ID3D11DeviceContext_Draw(context, 3, 0);
}

static void wait_for_gpu(ID3D11Device *device, ID3D11DeviceContext *context) {
    D3D11_QUERY_DESC description = {.Query = D3D11_QUERY_EVENT};
    ID3D11Query *query = NULL;
    check(ID3D11Device_CreateQuery(device, &description, &query), "make a query");
    ID3D11DeviceContext_End(context, (ID3D11Asynchronous *)query);
    while (ID3D11DeviceContext_GetData(context, (ID3D11Asynchronous *)query, NULL, 0, 0) != S_OK) {
        Sleep(1);
    }
}

int main(int count, char **arguments) {
    int frames = count > 1 ? atoi(arguments[1]) : 60;
    DWORD pause_ms = count > 2 ? (DWORD)atoi(arguments[2]) : 0;
    int stall_frame = count > 3 ? atoi(arguments[3]) : -1;
    DXGI_SWAP_CHAIN_DESC description = {
        .BufferDesc = {.Width = SIDE, .Height = SIDE, .Format = DXGI_FORMAT_R8G8B8A8_UNORM},
        .SampleDesc = {.Count = 1},
        .BufferUsage = DXGI_USAGE_RENDER_TARGET_OUTPUT,
        .BufferCount = 2,
        .OutputWindow = CreateWindowA("static", "Game", WS_POPUP | WS_VISIBLE, 0, 0, SIDE, SIDE,
                                      NULL, NULL, NULL, NULL),
        .Windowed = TRUE,
    };
    IDXGISwapChain *swapchain = NULL;
    ID3D11Device *device = NULL;
    ID3D11DeviceContext *context = NULL;
    check(D3D11CreateDeviceAndSwapChain(NULL, D3D_DRIVER_TYPE_HARDWARE, NULL, 0, NULL, 0,
                                        D3D11_SDK_VERSION, &description, &swapchain, &device, NULL,
                                        &context),
          "make a device");
    ID3D11RenderTargetView *target = back_buffer(device, swapchain);
    ID3D11PixelShader *sky = pixel_shader(device, "sky");
    ID3D11PixelShader *sprite = pixel_shader(device, "sprite");
    bind_vertex_shader(device, context);

    for (int frame = 0; frame < frames; frame++) {
        MSG message;
        while (PeekMessageA(&message, NULL, 0, 0, PM_REMOVE)) {
            DispatchMessageA(&message);
        }
        Sleep(frame == stall_frame ? STALL_MS : pause_ms);
        const float blue[] = {0, 0, 1, 1};
        ID3D11DeviceContext_OMSetRenderTargets(context, 1, &target, NULL);
        ID3D11DeviceContext_ClearRenderTargetView(context, target, blue);
        draw(context, sky, 0, SIDE);
        for (int index = 0; index < SMALL_DRAWS; index++) {
            draw(context, sprite, 16.0f * (float)index, 8);
        }
        check(IDXGISwapChain_Present(swapchain, 0, 0), "present");
    }
    wait_for_gpu(device, context);
    printf("DRAWS %d\n", frames * (1 + SMALL_DRAWS));
    return 0;
}
